/** The comparison of one run of elements: by the definition, and by vector code that must give the
 * same answers. */
#ifndef KA_TENSOR_COMPARE_TALLY_H
#define KA_TENSOR_COMPARE_TALLY_H

#include "tensor/dtype.h"

/** The rule is decided as fp64 arithmetic decides it, except that the difference of two integers is
 * exact. Equal infinities agree. */
typedef struct ka_tolerance {
    double atol, rtol; /**< finite and not negative */
    bool equal_nan;    /**< NaN agrees with NaN; otherwise with nothing */
} ka_tolerance;

enum { KA_ULP_EDGES = 5, KA_ULP_BINS = KA_ULP_EDGES + 1 };

/** Bin i of a histogram holds the errors above edge i - 1 and up to edge i. */
static const double ka_ulp_edges[KA_ULP_EDGES] = {0, 1, 4, 16, 64};

typedef struct ka_rule {
    ka_tolerance tolerance;
    ka_dtype reference_dtype, candidate_dtype, ulp_dtype;
    bool is_complex, is_wide_integer; /**< the latter: both are integers, and one has 64 bits */
    /** One ULP is ulp_per_binade times the reference's magnitude, first clamped to
     * [ulp_floor, ulp_ceiling] and then rounded down to a power of two. */
    double ulp_floor, ulp_ceiling, ulp_per_binade;
} ka_rule;

ka_rule ka_rule_make(ka_dtype reference, ka_dtype candidate, ka_tolerance tolerance);

/** One pair, judged. */
typedef struct ka_pair {
    double error; /**< 0 for a pair that agrees without being finite, else infinite for one */
    double size;  /**< of the reference */
    bool agrees, finite, has_nan, both_nan;
} ka_pair;

/** Element `i` of two runs that are packed in their own types. */
ka_pair ka_pair_judge(const ka_rule *rule, const void *reference, const void *candidate, int64_t i);

typedef struct ka_run_tally {
    int64_t mismatches, nans, infinities, shared_nans;
    int64_t above[KA_ULP_EDGES];           /**< finite pairs whose error is above each edge */
    double absolute, relative, ulps, size; /**< the largest of each */
    double mismatch_error;                 /**< the largest error of a mismatch */
} ka_run_tally;

void ka_run_tally_add(ka_run_tally *sum, const ka_run_tally *part);
/** The definition: adds elements [begin, end), one at a time. */
void ka_tally_pairs(const ka_rule *rule, const void *reference, const void *candidate,
                    int64_t begin, int64_t end, ka_run_tally *tally);

enum { KA_TALLY_LANES = 16 };

/** Sets `tally` from `count` elements, a multiple of KA_TALLY_LANES. False if it met a difference
 * that is not finite, which it leaves to the definition. */
typedef bool ka_tally_loop(const ka_rule *rule, const void *reference, const void *candidate,
                           int64_t count, ka_run_tally *tally);

typedef struct ka_tally_loops {
    ka_tally_loop *exact; /**< on doubles */
    /** For two arrays of one type, in f32 and so over twice as fast. It also returns false unless
     * every pair surely agrees. Its `above` and `size` are exact; so are `absolute` and `ulps`
     * while `relative` is below 1/2. The rest is within 2^-22 of the truth, except that `relative`
     * is infinite if a reference of zero has an error. */
    ka_tally_loop *screen[KA_DTYPE_COUNT];
} ka_tally_loops;

extern const ka_tally_loops ka_tally_avx2, ka_tally_avx512, ka_tally_neon;

#endif
