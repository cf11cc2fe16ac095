/** The tests in the table of diagnose.c. Each adds a clause only if an experiment bears it out. */
#ifndef KA_DIAGNOSE_SUSPECTS_H
#define KA_DIAGNOSE_SUSPECTS_H

#include "diagnose/reproducer.h"

/** How the failure depends on one dimension. */
typedef struct ka_size_rule {
    int64_t above;   /**< it fails only at larger sizes than this; 0 if that was not seen */
    int64_t most;    /**< and at none larger than this; 0 if that was not seen */
    int64_t modulus; /**< or only where the size is, or is not, a multiple of this; else 0 */
    int64_t lanes;   /**< and then only where it leaves this many over, or more; else 0 */
    bool on_multiples;
    bool only_one;    /**< or only where the size is 1 */
    bool off_powers;  /**< or only where it is not a power of two */
    bool in_tail;     /**< and then only the last size % modulus outputs along it are wrong */
    int64_t telling;  /**< the size that would show a pattern best */
    int64_t showcase; /**< the nearest to that which fails */
} ka_size_rule;

/** Whether the rule's period lets that size fail. */
bool ka_size_rule_exposes(const ka_size_rule *rule, int64_t size);
/** The least size from `least` up that is as near to failing as the rule's modulus lets pass. */
int64_t ka_size_rule_safe(const ka_size_rule *rule, int64_t least);

/** What is known so far, which decides the suspects that are worth a test. */
enum {
    KA_MINIMAL = 1 << 0,      /**< whatever is not plain about the case is needed, every time */
    KA_CHEAP = 1 << 1,        /**< and an attempt is one quick call */
    KA_MISLEADABLE = 1 << 2,  /**< a worker takes sizes and strides as numbers, which may lie */
    KA_WRONG_OUTPUT = 1 << 3, /**< the kernel ran, and its output is the trouble */
    KA_SHOWN = 1 << 4,        /**< the trial holds the showcase's wrong output */
    KA_COMPUTED = 1 << 5,     /**< which is no garbage, and the built-in reference judged it */
    KA_STRIDE_IGNORED = 1 << 6,
    KA_LOCATED = 1 << 7,   /**< it is said which outputs are wrong, or a stride accounts for them */
    KA_EXPLAINED = 1 << 8, /**< the operator has named the bug */
    KA_IDENTIFIED = 1 << 9,   /**< the output is right for something else */
    KA_PATTERNED = 1 << 10,   /**< the wrong outputs have something in common */
    KA_OUTPUT_READ = 1 << 12, /**< what looks unwritten is only poison that was added to */
    KA_SOLVED = 1 << 11,      /**< nothing more needs saying */
};

typedef struct ka_diagnosis {
    ka_reproducer *repro;
    ka_trial *trial;
    const ka_problem *problem;
    ka_failure *failure;
    ka_case showcase; /**< a failing case large enough to show a pattern */
    ka_case second;   /**< if `has_second`, the same with another seed that fails too */
    bool has_second;
    ka_size_rule rules[KA_MAX_DIMS];
    unsigned known;
    const char *suspect; /**< the one under test */
} ka_diagnosis;

/** Adds a clause, in the name of the suspect under test. */
#define KA_SAY(d, kind, ...) ka_failure_add((d)->failure, (d)->suspect, (kind), __VA_ARGS__)

/** True if the suspicion holds. */
typedef bool ka_suspect(ka_diagnosis *d);

/* In calls.c, sizes.c, outputs.c, misreads.c, conditions.c and values.c. */
ka_suspect ka_suspect_history, ka_suspect_swap, ka_suspect_stride, ka_suspect_fault,
    ka_suspect_accumulation, ka_suspect_callers, ka_suspect_threads;
ka_suspect ka_suspect_sizes;
ka_suspect ka_suspect_stage, ka_suspect_showcase, ka_suspect_computed, ka_suspect_other_operator,
    ka_suspect_ignored_attribute, ka_suspect_pattern, ka_suspect_other_attribute,
    ka_suspect_unwritten;
ka_suspect ka_suspect_lost_terms, ka_suspect_broadcast;
ka_suspect ka_suspect_conditions;
ka_suspect ka_suspect_values;
/* In arithmetic.c. */
ka_suspect ka_suspect_narrow_sums, ka_suspect_precision, ka_suspect_approximation;
/* In positions.c. */
ka_suspect ka_suspect_positions;
/* In packing.c and fp8_cores.c. */
ka_suspect ka_suspect_packing, ka_suspect_fp8_cores;

/** The axis of the output that is exactly that dimension, or -1. */
int ka_output_axis(const ka_problem *problem, int tensor, int dim);
/** Whether no output misses its bound for this variant. The tally is whole only if so. */
bool ka_outputs_meet(ka_trial *trial, const ka_task *variant, ka_tally *tally);
/** Whether the outputs in the trial's task, at least so many, would be right for this variant. */
bool ka_outputs_fit(ka_trial *trial, ka_task variant, int64_t least_outputs);

#endif
