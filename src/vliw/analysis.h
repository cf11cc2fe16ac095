/** Where a run's cycles went. */
#ifndef KA_VLIW_ANALYSIS_H
#define KA_VLIW_ANALYSIS_H

#include "vliw/machine.h"

enum { KA_VLIW_ANALYSED_SLOTS = 500000, KA_VLIW_STRETCHES = 5 };

/** One slot, run once. Events refer to one another by index + 1, so that 0 means none. */
typedef struct ka_vliw_event {
    int32_t slot, bundle, cycle;
    int32_t depth;  /**< the longest chain of events that ends here, each reading the one before */
    int32_t source; /**< the event before it in that chain */
    bool critical;
} ka_vliw_event;

typedef struct ka_vliw_stretch {
    int64_t start, cycles;
} ka_vliw_stretch;

typedef struct ka_vliw_engine_use {
    int64_t slots;       /**< that it ran */
    int64_t lower_bound; /**< the cycles that they would take in full bundles */
    int64_t idle_cycles;
    ka_vliw_stretch idle[KA_VLIW_STRETCHES]; /**< the longest first; the unused have no cycles */
    int32_t widest;                          /**< the most slots in one cycle */
} ka_vliw_engine_use;

typedef struct ka_vliw_analysis {
    const ka_vliw_program *program;
    int64_t cycles; /**< that it covers */
    bool complete;  /**< false if it stopped before the run did */
    KA_ARRAY(ka_vliw_event) events;
    ka_vliw_words values; /**< that the events wrote to scratch, in order, if they are kept */

    /* As of the latest ka_vliw_analysis_finish(). */
    ka_vliw_engine_use engines[KA_VLIW_ENGINES];
    int64_t critical_path; /**< its length; the events on it are marked */
    int64_t lower_bound;   /**< the highest of that and the engines' */

    /* Private. */
    int64_t most_slots, memory_words;
    bool keep_values;
    int32_t *scratch_writers, *memory_writers; /* the latest event to write each word */
    bool *unwritten_reported, *clash_reported; /* by scratch word; by bundle */
    ka_strings unwritten, clashes;             /* the first few */
    int64_t unwritten_count, clash_count;
} ka_vliw_analysis;

/** Attaches the analysis to a machine that has its memory and has not run. It follows the first
 * `most_slots` slots, at most 2^30. A trace needs `keep_values`. Free it whatever this returns. */
ka_code ka_vliw_analysis_start(ka_vliw_analysis *analysis, ka_vliw_machine *machine,
                               int64_t most_slots, bool keep_values, ka_error *error);
/** Sums up the run so far. */
void ka_vliw_analysis_finish(ka_vliw_analysis *analysis);
void ka_vliw_analysis_add_warnings(const ka_vliw_analysis *analysis, ka_strings *warnings);
void ka_vliw_analysis_free(ka_vliw_analysis *analysis);

static inline const ka_vliw_slot *ka_vliw_event_slot(const ka_vliw_analysis *analysis,
                                                     const ka_vliw_event *event)
{
    return &analysis->program->slots.items[event->slot];
}

/** Counts each engine's slots in `cycle`. `cursor`, which starts at 0, is an index into the events
 * that each call moves past the cycle, so the cycles must be asked for in turn. */
void ka_vliw_analysis_count(const ka_vliw_analysis *analysis, int64_t cycle, int64_t *cursor,
                            int32_t counts[KA_VLIW_ENGINES]);

#endif
