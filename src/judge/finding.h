/** What one trial found. */
#ifndef KA_JUDGE_FINDING_H
#define KA_JUDGE_FINDING_H

#include "judge/judge.h"
#include "target/stage.h"

typedef enum ka_oracle {
    KA_ORACLE_DIFFERENTIAL = 1,
    KA_ORACLE_LAWS = 2,
    KA_ORACLE_MEMORY = 4, /**< and all else that needs neither a reference nor a law */
    KA_ORACLE_ALL = 7
} ka_oracle;

typedef enum ka_fault {
    KA_FAULT_NONE,
    KA_FAULT_VALUE,
    KA_FAULT_EXACT,
    KA_FAULT_TRUNCATION,
    KA_FAULT_UNWRITTEN,
    KA_FAULT_GARBAGE,
    KA_FAULT_DETERMINISM,
    KA_FAULT_INPUT_CHANGED,
    KA_FAULT_WRITE_OUTSIDE,
    KA_FAULT_READ_OUTSIDE,
    KA_FAULT_FP_MODE,
    KA_FAULT_CONVENTION,
    KA_FAULT_CRASH,
    KA_FAULT_HANG,
    KA_FAULT_EXIT,
    KA_FAULT_FLOOD,
    KA_FAULT_EXCEPTION,
    KA_FAULT_LAW,
    KA_FAULT_SANITIZER,
    /* Only a bench looks for these. */
    KA_FAULT_CLOCK,
    KA_FAULT_LATE,
    KA_FAULT_COUNT
} ka_fault;

typedef struct ka_fault_info {
    const char *name; /**< the `check` of a failure */
    ka_oracle oracle;
    bool in_output; /**< the kernel ran, and its output is the trouble */
} ka_fault_info;

extern const ka_fault_info ka_faults[KA_FAULT_COUNT];

/** The output was written, the same every time, and is not the reference's. */
static inline bool ka_fault_is_numeric(ka_fault fault)
{
    return fault == KA_FAULT_VALUE || fault == KA_FAULT_EXACT;
}

typedef struct ka_finding {
    ka_fault fault;
    bool declined;    /**< the kernel does not support the case; `message` may say why */
    bool unjudged;    /**< for another reason, the case proved nothing */
    const char *mild; /**< if set, the fault only warns, and this says on what inputs */
    ka_spot spot;     /**< where the fault is; buffer -1 if nowhere in particular */
    int64_t index;    /**< the flat index of the output element concerned, or -1 */
    bool misaligned;  /**< the crash may come from an aligned instruction */
    bool bad_address; /**< a device faulted at an address that has no memory */
    bool ruinous;     /**< the kernel's process can run nothing more on its device */
    bool killed;      /**< the crash is a signal that usually comes from outside the process */
    bool uncaught, spinning; /**< as in ka_outcome */
    bool unsteady;           /**< the value is wrong, and a repeat gave yet other bits */
    bool settles;            /**< only the first call differed from the rest */
    ka_tally tally;
    char message[1536]; /**< the bare fact: "out[0,3] is 0.5, but should be 0.25 +- 1e-7" */
} ka_finding;

#endif
