/** The entry points of kassay.vliw. They change with the package, and are not a public interface.
 * Arrays belong to the caller, and are used only during a call. */
#ifndef KA_VLIW_BINDING_H
#define KA_VLIW_BINDING_H

#include "vliw/harness.h"

/** As ka_vliw_oracle, for the slot at `position` among the bundle's debug slots. `lane` is -1 for
 * a scalar comparison. */
typedef int64_t ka_py_vliw_oracle(int64_t bundle, int position, int lane);

typedef struct ka_py_vliw_machine ka_py_vliw_machine;

/** What Python's machine shows, and may have changed between runs. */
typedef struct ka_py_vliw_state {
    uint32_t *scratch, *memory;
    int64_t memory_words, next_bundle, cycles, max_cycles;
    ka_py_vliw_oracle *oracle;
    ka_vliw_printer *printer;
    bool pauses, traced;
    /* Set by a run, and borrowed until the next. */
    ka_vliw_state state;
    ka_vliw_fault fault;
    const char *message;
    const uint32_t *buffered; /**< what this run added to the trace buffer */
    int64_t buffered_words;
} ka_py_vliw_state;

/** `slots` has a limit for each engine. Free the program with ka_py_vliw_program_free(). */
KA_API ka_code ka_py_vliw_program_new(const char *json, size_t size, int32_t scratch_words,
                                      const int32_t *slots, ka_vliw_program **program,
                                      ka_error *error);
/** NULL past the last. */
KA_API const char *ka_py_vliw_program_warning(const ka_vliw_program *program, int index);
KA_API void ka_py_vliw_program_free(ka_vliw_program *program);

/** The machine borrows the program. */
KA_API ka_code ka_py_vliw_machine_new(const ka_vliw_program *program, ka_py_vliw_machine **machine,
                                      ka_error *error);
KA_API ka_code ka_py_vliw_machine_run(ka_py_vliw_machine *machine, ka_py_vliw_state *state,
                                      ka_error *error);
/** Writes all the runs so far, which must have been traced. */
KA_API ka_code ka_py_vliw_machine_save_trace(ka_py_vliw_machine *machine, const char *path,
                                             ka_error *error);
KA_API void ka_py_vliw_machine_free(ka_py_vliw_machine *machine);

/** Does the workload in place. `facts`, unless NULL, gets those of each round and walker in turn,
 * and has room for as many as the header says. */
KA_API ka_code ka_py_vliw_reference(uint32_t *image, int64_t words, uint32_t *facts,
                                    ka_error *error);

typedef struct ka_py_vliw_verdict {
    int64_t cycles;
    double speedup;
    ka_vliw_fault fault;
    char message[2048];
} ka_py_vliw_verdict;

/** What `kassay sim test` does, on this image. A NULL program means the starter. `trace_path` and
 * `printer` may be NULL. */
KA_API ka_code ka_py_vliw_test(const ka_vliw_program *program, uint32_t *image, int64_t words,
                               const char *trace_path, ka_vliw_printer *printer,
                               ka_py_vliw_verdict *verdict, ka_error *error);

#endif
