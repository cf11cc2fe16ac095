/** What `kassay bench` found. A real that was not measured is NaN; an integer, -1. */
#ifndef KA_BENCH_RESULT_H
#define KA_BENCH_RESULT_H

#include "base/digest.h"
#include "bench/machine.h"
#include "bench/stats.h"
#include "check/check.h"

/** The control is the baseline again, in workers of its own. */
typedef enum ka_party { KA_CANDIDATE, KA_BASELINE, KA_CONTROL, KA_PARTIES } ka_party;
typedef enum ka_mode { KA_FORWARD, KA_BACKWARD, KA_FULL, KA_MODES } ka_mode;
typedef enum ka_counter {
    KA_CYCLES,
    KA_INSTRUCTIONS,
    KA_CACHE_MISSES,
    KA_BRANCH_MISSES,
    KA_COUNTERS
} ka_counter;

/** A difference in memory counts only above both of these. */
#define KA_NOTABLE_BYTES (1 << 20)
#define KA_NOTABLE_FACTOR 1.1
/** This many times the baseline's time or memory is flagged. */
#define KA_FAR_WORSE 1.5

/** Each ends at NULL. */
extern const char *const ka_party_names[], *const ka_mode_names[], *const ka_counter_names[];

enum { KA_MOST_SWEPT = 4, KA_RECORDED_OUTPUTS = 4096 };

/** Whether a device's batches wait behind a gate until they are queued; and if not, why. */
typedef enum ka_gating { KA_GATED, KA_SYNCHRONISES, KA_OTHER_STREAM } ka_gating;

/** One side at one point. Every figure is for one call. */
typedef struct ka_timing {
    ka_summary seconds;                                                /**< over all samples */
    double *samples_s;                                                 /**< those, sorted */
    double round_s[KA_MOST_ROUNDS], round_processor_s[KA_MOST_ROUNDS]; /**< each round's medians */
    double cores_used; /**< processor time over elapsed time */
    double empty_s;    /**< the same measurement of a kernel that does nothing */
    double flops_per_s, bytes_per_s, peak_flops_per_s, peak_bytes_per_s;
    int64_t allocated_bytes, workspace_bytes;
    int64_t peak_bytes; /**< those two and the tensors */
    double counters[KA_COUNTERS], energy_j;
    char device[128]; /**< empty for this machine's processor */
    char timer[96];
    bool on_device;   /**< its tensors stayed there */
    ka_gating gating; /**< if so */
    double host_s;    /**< likewise: what the host takes to queue a call */
    double prepare_s; /**< the median of its --prepare line, which no other figure includes */
} ka_timing;

/** Both sides' outputs for one timed input, or some of their elements. */
typedef struct ka_evidence {
    int64_t count, total_count;
    /** Without a baseline, the reference's values take its place. */
    double outputs[2][KA_RECORDED_OUTPUTS];
    double atol; /**< how far apart the derived bounds let two right kernels be */
} ka_evidence;

/** One mode at one shape. */
typedef struct ka_point {
    ka_mode mode;
    ka_case c;
    ka_task shape;   /**< without data; for KA_FULL, the backward operator's */
    char label[160]; /**< "M=512 K=512 N=128" */
    double swept[KA_MOST_SWEPT];
    double flops, bytes;

    int sides; /**< of `timings` that were measured: 1 without a baseline */
    ka_timing timings[2];
    ka_speed speed, control_speed;
    ka_estimate speedup; /**< baseline over candidate; its value is NaN unless it was earned */
    ka_estimate control;
    bool meets_requirement;
    /** "faster_but_larger", "smaller_but_slower", or NULL. */
    const char *trade_off;

    int rounds, round_samples[KA_MOST_ROUNDS], calls_per_sample;
    int warmup_calls;     /**< the fewest that any worker made before it was timed */
    bool workers_renewed; /**< in each round; the buffers always are */
    bool isolated;        /**< no side ran in the judge's process */
    int64_t ring_bytes;
    double elapsed_s, timed_s; /**< in all; and in the timed calls of every party */
    int64_t timed_calls;
    int64_t moved_bytes; /**< between the judge and devices' stores; -1 if there are none */
    char input_sha256[KA_DIGEST_SIZE]; /**< of the last timed input */
    ka_evidence *evidence;             /**< NULL unless --record asks for it */
} ka_point;

/** How the candidate stands to the revision that --baseline-rev names. */
typedef enum ka_lineage {
    KA_NO_REVISION,
    KA_CHANGED,
    KA_UNCHANGED,
    KA_NEW,      /**< the revision lacks the function */
    KA_WAS_WRONG /**< the revision's kernel fails its check */
} ka_lineage;

typedef struct ka_comparison {
    bool identical; /**< both sides are the same code */
    ka_lineage lineage;
    bool moot;                     /**< the error is only that there are no two times to compare */
    const char *revision, *commit; /**< borrowed */
    ka_strings changed; /**< those of the candidate's files, from the repository's root */
} ka_comparison;

/** It borrows the job's problems. */
typedef struct ka_bench_result {
    const ka_problem *problem;
    /** The candidate is wrong if `failed_check` is set, and then there are no points. */
    const ka_check_result *failed_check;
    ka_check_result checks[2][2]; /**< by mode, forward or backward, then by party */
    bool passed;                  /**< right, and as fast as --require-speedup asks */

    ka_point *points;
    int point_count;
    char swept[KA_MOST_SWEPT][KA_NAME_SIZE];
    int swept_count;

    ka_machine machine;
    int threads;
    bool cold;
    double noise, required_speedup; /**< the latter is 0 if there is none */
    uint64_t entropy;               /**< the root of the timed inputs and of their order */
    /** By party; borrowed, and NULL where there is none. */
    const char *lines[2], *backward_lines[2], *toolchains[2];
    ka_comparison comparison; /**< also after an error */
    ka_strings warnings;
} ka_bench_result;

void ka_bench_result_free(ka_bench_result *result);

/** False if the candidate's check was only a partial one. */
static inline bool ka_bench_is_complete(const ka_bench_result *result)
{
    return result->failed_check ||
           (ka_result_is_complete(&result->checks[KA_FORWARD][KA_CANDIDATE]) &&
            ka_result_is_complete(&result->checks[KA_BACKWARD][KA_CANDIDATE]));
}

#endif
