/** The machine. It runs fast code (code.h) where it can. Where somebody watches, or something goes
 * wrong, it steps through the slots as written, which is the definition. */
#ifndef KA_VLIW_MACHINE_H
#define KA_VLIW_MACHINE_H

#include "vliw/program.h"

enum { KA_VLIW_MAX_BUFFER_WORDS = 1 << 22 };

typedef enum ka_vliw_state {
    KA_VLIW_RUNNING,
    KA_VLIW_PAUSED,
    KA_VLIW_ENDED,
    KA_VLIW_FAILED /**< the state is that from before the bundle which failed */
} ka_vliw_state;

typedef struct ka_vliw_failure {
    ka_vliw_fault fault;
    int64_t bundle, cycle;
    const ka_vliw_slot *slot; /**< NULL if no one slot is to blame */
    int lane;
    /* Of a mismatch or a wrong result. */
    int64_t walker; /**< -1 if unknown */
    int64_t expected, actual;
    char message[2048];
} ka_vliw_failure;

/** What one slot did. */
typedef struct ka_vliw_effect {
    const ka_vliw_slot *slot;
    uint32_t address;         /**< in memory, of a load or store */
    uint32_t values[KA_VLEN]; /**< that it wrote */
} ka_vliw_effect;

/** A bundle that cost a cycle, and what its slots did, in the order written. */
typedef struct ka_vliw_cycle {
    int64_t number, bundle;
    const ka_vliw_effect *effects;
    int count;
} ka_vliw_cycle;

/** Returns false when it has seen enough. */
typedef bool ka_vliw_observer(void *context, const ka_vliw_cycle *cycle);
typedef void ka_vliw_printer(void *context, const char *line);

enum { KA_VLIW_NO_SUCH_KEY = -1, KA_VLIW_NOT_A_WORD = -2 };

/** The value that a lane of a comparison must have, or one of the two codes above. */
typedef int64_t ka_vliw_oracle(void *context, int64_t bundle, const ka_vliw_slot *slot, int lane);

typedef struct ka_vliw_machine {
    const ka_vliw_program *program;
    uint32_t *scratch;
    uint32_t *memory; /**< borrowed */
    int64_t memory_words;
    ka_vliw_words trace_buffer;
    int64_t next_bundle, cycles;
    ka_vliw_state state;
    ka_vliw_failure failure;

    /* These may be changed between runs. */
    int64_t max_cycles;
    bool pauses;
    ka_vliw_oracle *oracle; /**< NULL: debugging is off */
    ka_vliw_observer *observer;
    ka_vliw_printer *printer; /**< gets a line for each cycle and each slot */
    void *oracle_context, *observer_context, *printer_context;

    ka_vliw_effect *effects; /**< private */
} ka_vliw_machine;

/** Readies a machine with no memory and no cycle limit. Free it whatever this returns. */
ka_code ka_vliw_machine_start(ka_vliw_machine *machine, const ka_vliw_program *program,
                              ka_error *error);
void ka_vliw_machine_free(ka_vliw_machine *machine);

/** Runs from `next_bundle` until it pauses, ends or fails. An ended machine stays so. */
ka_vliw_state ka_vliw_machine_run(ka_vliw_machine *machine);
/** Runs the next bundle, slot by slot. */
ka_vliw_state ka_vliw_machine_step(ka_vliw_machine *machine);

/** Fills in the message of `failure` from its other fields. For faults of the machine itself. */
void ka_vliw_machine_explain(ka_vliw_machine *machine);
void ka_vliw_machine_print(const ka_vliw_machine *machine, const ka_vliw_cycle *cycle);

#endif
