/* Sums up an analysis: slot use, idle stretches, the critical path and the bounds they set. */
#include "vliw/analysis.h"

#include <string.h>

void ka_vliw_analysis_count(const ka_vliw_analysis *analysis, int64_t cycle, int64_t *cursor,
                            int32_t counts[KA_VLIW_ENGINES])
{
    const ka_vliw_event *events = analysis->events.items;
    memset(counts, 0, KA_VLIW_ENGINES * sizeof *counts);
    for (; *cursor < analysis->events.count && events[*cursor].cycle == cycle; ++*cursor)
        counts[ka_vliw_event_slot(analysis, &events[*cursor])->engine]++;
}

static void note_idle(ka_vliw_engine_use *use, int64_t start, int64_t end)
{
    ka_vliw_stretch stretch = {start, end - start};
    use->idle_cycles += stretch.cycles;
    for (int i = KA_VLIW_STRETCHES - 1; i >= 0 && use->idle[i].cycles < stretch.cycles; i--) {
        if (i + 1 < KA_VLIW_STRETCHES)
            use->idle[i + 1] = use->idle[i];
        use->idle[i] = stretch;
    }
}

static void measure_engines(ka_vliw_analysis *analysis)
{
    int64_t idle_since[KA_VLIW_ENGINES] = {0};
    memset(analysis->engines, 0, sizeof analysis->engines);
    for (int64_t i = 0; i < analysis->events.count; i++) {
        const ka_vliw_event *event = &analysis->events.items[i];
        const ka_vliw_slot *slot = ka_vliw_event_slot(analysis, event);
        ka_vliw_engine_use *use = &analysis->engines[slot->engine];
        use->slots++;
        use->widest = (int32_t)ka_max(use->widest, slot->position + 1);
        if (event->cycle > idle_since[slot->engine])
            note_idle(use, idle_since[slot->engine], event->cycle);
        idle_since[slot->engine] = event->cycle + 1;
    }
    for (int engine = 0; engine < KA_VLIW_ENGINES; engine++) {
        ka_vliw_engine_use *use = &analysis->engines[engine];
        note_idle(use, idle_since[engine], analysis->cycles);
        if (use->slots)
            use->lower_bound = ka_ceil_div(use->slots, analysis->program->limits.slots[engine]);
    }
}

static void mark_critical_path(ka_vliw_analysis *analysis)
{
    ka_vliw_event *events = analysis->events.items;
    int64_t last = 0;
    analysis->critical_path = 0;
    for (int64_t i = 0; i < analysis->events.count; i++) {
        events[i].critical = false;
        if (events[i].depth >= analysis->critical_path) {
            analysis->critical_path = events[i].depth;
            last = i + 1;
        }
    }
    for (; last; last = events[last - 1].source)
        events[last - 1].critical = true;
}

void ka_vliw_analysis_finish(ka_vliw_analysis *analysis)
{
    measure_engines(analysis);
    mark_critical_path(analysis);
    analysis->lower_bound = analysis->critical_path;
    for (int i = 0; i < KA_VLIW_ENGINES; i++)
        analysis->lower_bound = ka_max(analysis->lower_bound, analysis->engines[i].lower_bound);
}
