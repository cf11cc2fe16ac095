/** Running a program, and judging it against the reference. */
#ifndef KA_VLIW_HARNESS_H
#define KA_VLIW_HARNESS_H

#include "vliw/analysis.h"
#include "vliw/workload.h"

enum { KA_VLIW_DEFAULT_MAX_CYCLES = 100000000, KA_VLIW_DEFAULT_RUNS = 8, KA_VLIW_RUNGS = 8 };

/** The cycle counts for a submission to get under, the easiest first. */
extern const int64_t ka_vliw_ladder[KA_VLIW_RUNGS];

typedef enum ka_vliw_mode {
    KA_VLIW_RUN,   /**< on any memory, with pauses and debugging off, and nothing to compare with */
    KA_VLIW_TEST,  /**< on the workload, with both on */
    KA_VLIW_SUBMIT /**< on the workload with fresh seeds, with both off */
} ka_vliw_mode;

typedef struct ka_vliw_job {
    ka_vliw_mode mode;
    ka_vliw_workload workload;
    /** The memory of a run. If a test has one, it stands in for the workload's image. */
    const ka_vliw_words *memory;
    int64_t runs; /**< of a submission */
    int64_t max_cycles, analysed_slots;
    bool check_indices, traced;
    ka_vliw_printer *printer;
    void *printer_context;
} ka_vliw_job;

/** The machine and its analysis are those of the latest run. Borrows the program. */
typedef struct ka_vliw_result {
    ka_vliw_job job;
    ka_vliw_machine machine; /**< its failure is the result's */
    ka_vliw_words memory;
    ka_vliw_analysis analysis;
    int64_t cycles;          /**< of the slowest run */
    int64_t starter_cycles;  /**< 0 for a plain run */
    KA_ARRAY(int64_t) seeds; /**< of a submission's runs, which stop at the first that fails */
    ka_strings warnings;
} ka_vliw_result;

/** A fault or a wrong answer is a result, not an error. Free the result whatever this returns. */
ka_code ka_vliw_judge(const ka_vliw_program *program, const ka_vliw_job *job,
                      ka_vliw_result *result, ka_error *error);
void ka_vliw_result_free(ka_vliw_result *result);

static inline bool ka_vliw_passed(const ka_vliw_result *result)
{
    return result->machine.failure.fault == KA_VLIW_NO_FAULT;
}

static inline bool ka_vliw_rung_passed(const ka_vliw_result *result, int rung)
{
    return ka_vliw_passed(result) && result->cycles < ka_vliw_ladder[rung];
}

/** Over the starter; 0 unless the program did the workload right. */
static inline double ka_vliw_speedup(const ka_vliw_result *result)
{
    bool earned = ka_vliw_passed(result) && result->cycles;
    return earned ? (double)result->starter_cycles / (double)result->cycles : 0;
}

#endif
