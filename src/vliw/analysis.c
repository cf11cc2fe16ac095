/* Follows the data from slot to slot as the machine runs. */
#include "vliw/analysis.h"

#include "vliw/names.h"

#include <inttypes.h>

enum { WARNINGS_LISTED = 10 };

static ka_vliw_event *event_at(const ka_vliw_analysis *analysis, int32_t reference)
{
    return &analysis->events.items[reference - 1];
}

static void begin_warning(ka_text *text, const ka_vliw_analysis *analysis,
                          const ka_vliw_event *event)
{
    ka_vliw_add_place(text, analysis->program, event->bundle, ka_vliw_event_slot(analysis, event));
}

static void finish_warning(ka_text *text, ka_strings *list)
{
    ka_strings_add(list, ka_text_string(text));
    ka_text_free(text);
}

/* One warning covers the unwritten lanes of a whole operand. */
static void warn_unwritten(ka_vliw_analysis *analysis, const ka_vliw_event *event, int32_t word,
                           bool *warned)
{
    if (analysis->unwritten_reported[word])
        return;
    analysis->unwritten_reported[word] = true;
    if (*warned)
        return;
    *warned = true;
    if (analysis->unwritten_count++ >= WARNINGS_LISTED)
        return;
    ka_text text = {0};
    begin_warning(&text, analysis, event);
    ka_text_add(&text, ": reads ");
    ka_vliw_add_word(&text, analysis->program, word);
    ka_text_add(&text, ", which was never written before, and so is 0");
    finish_warning(&text, &analysis->unwritten);
}

static void warn_clash(ka_vliw_analysis *analysis, const ka_vliw_event *earlier,
                       const ka_vliw_event *event, int64_t word)
{
    if (analysis->clash_reported[event->bundle])
        return;
    analysis->clash_reported[event->bundle] = true;
    if (analysis->clash_count++ >= WARNINGS_LISTED)
        return;
    const ka_vliw_slot *loser = ka_vliw_event_slot(analysis, earlier);
    ka_text text = {0};
    begin_warning(&text, analysis, event);
    ka_text_add(&text, ": two writes to ");
    if (loser->engine == KA_VLIW_ENGINE_STORE)
        ka_text_printf(&text, "memory address %" PRId64, word);
    else
        ka_vliw_add_word(&text, analysis->program, (int32_t)word);
    ka_text_printf(&text, " in one bundle; this one wins over %s slot %d",
                   ka_vliw_engine_names[loser->engine], loser->position);
    finish_warning(&text, &analysis->clashes);
}

static void depend(const ka_vliw_analysis *analysis, ka_vliw_event *event, int32_t writer)
{
    if (writer && event_at(analysis, writer)->depth >= event->depth) {
        event->depth = event_at(analysis, writer)->depth + 1;
        event->source = writer;
    }
}

static void follow_reads(ka_vliw_analysis *analysis, ka_vliw_event *event,
                         const ka_vliw_effect *effect)
{
    const ka_vliw_slot *slot = effect->slot;
    const ka_vliw_form *form = &ka_vliw_forms[slot->op];
    for (int i = 0; form->operands[i]; i++) {
        bool warned = false;
        for (int lane = 0, words = ka_vliw_words_read(form->operands[i]); lane < words; lane++) {
            int32_t word = ka_vliw_word(analysis->program, slot->operands[i], lane);
            depend(analysis, event, analysis->scratch_writers[word]);
            if (!analysis->scratch_writers[word])
                warn_unwritten(analysis, event, word, &warned);
        }
    }
    for (int lane = 0; slot->engine == KA_VLIW_ENGINE_LOAD && lane < form->memory_words; lane++)
        if ((int64_t)effect->address + lane < analysis->memory_words)
            depend(analysis, event, analysis->memory_writers[effect->address + lane]);
}

static void claim(ka_vliw_analysis *analysis, int32_t *writers, int64_t word, int32_t writer)
{
    const ka_vliw_event *event = event_at(analysis, writer);
    if (writers[word] && event_at(analysis, writers[word])->cycle == event->cycle)
        warn_clash(analysis, event_at(analysis, writers[word]), event, word);
    writers[word] = writer;
}

static void follow_writes(ka_vliw_analysis *analysis, int32_t writer, const ka_vliw_effect *effect)
{
    const ka_vliw_slot *slot = effect->slot;
    const ka_vliw_form *form = &ka_vliw_forms[slot->op];
    for (int lane = 0, words = ka_vliw_words_written(form->operands[0]); lane < words; lane++) {
        claim(analysis, analysis->scratch_writers,
              ka_vliw_word(analysis->program, slot->operands[0], lane), writer);
        if (analysis->keep_values)
            analysis->values.items[analysis->values.count++] = effect->values[lane];
    }
    for (int lane = 0; slot->engine == KA_VLIW_ENGINE_STORE && lane < form->memory_words; lane++)
        if ((int64_t)effect->address + lane < analysis->memory_words)
            claim(analysis, analysis->memory_writers, effect->address + lane, writer);
}

static bool observe(void *context, const ka_vliw_cycle *cycle)
{
    ka_vliw_analysis *analysis = context;
    int64_t first = analysis->events.count;
    analysis->complete =
        ka_max(first + cycle->count, analysis->cycles + 1) <= analysis->most_slots &&
        KA_RESERVE(analysis->events, cycle->count) &&
        (!analysis->keep_values || KA_RESERVE(analysis->values, cycle->count * KA_VLEN));
    if (!analysis->complete)
        return false;
    for (int i = 0; i < cycle->count; i++) {
        ka_vliw_event *event = &analysis->events.items[analysis->events.count++];
        *event = (ka_vliw_event){
            .slot = (int32_t)(cycle->effects[i].slot - analysis->program->slots.items),
            .bundle = (int32_t)cycle->bundle,
            .cycle = (int32_t)analysis->cycles,
            .depth = 1,
        };
        follow_reads(analysis, event, &cycle->effects[i]);
    }
    for (int i = 0; i < cycle->count; i++)
        follow_writes(analysis, (int32_t)(first + i + 1), &cycle->effects[i]);
    analysis->cycles++;
    return true;
}

ka_code ka_vliw_analysis_start(ka_vliw_analysis *analysis, ka_vliw_machine *machine,
                               int64_t most_slots, bool keep_values, ka_error *error)
{
    const ka_vliw_program *program = machine->program;
    size_t scratch_words = (size_t)program->limits.scratch_words;
    *analysis = (ka_vliw_analysis){
        .program = program,
        .complete = true,
        .most_slots = most_slots,
        .memory_words = machine->memory_words,
        .keep_values = keep_values,
        .scratch_writers = calloc(scratch_words, sizeof(int32_t)),
        .memory_writers = calloc((size_t)machine->memory_words + 1, sizeof(int32_t)),
        .unwritten_reported = calloc(scratch_words, sizeof(bool)),
        .clash_reported = calloc((size_t)program->bundles.count + 1, sizeof(bool)),
    };
    if (!analysis->scratch_writers || !analysis->memory_writers || !analysis->unwritten_reported ||
        !analysis->clash_reported)
        return ka_fail_memory(error);
    machine->observer = observe;
    machine->observer_context = analysis;
    return KA_OK;
}

static void add_listed(ka_strings *warnings, const ka_strings *listed, int64_t count,
                       const char *what)
{
    for (int i = 0; i < listed->count; i++)
        ka_strings_add(warnings, listed->items[i]);
    if (count > listed->count)
        ka_strings_printf(warnings, "and %" PRId64 " more %s", count - listed->count, what);
}

void ka_vliw_analysis_add_warnings(const ka_vliw_analysis *analysis, ka_strings *warnings)
{
    add_listed(warnings, &analysis->unwritten, analysis->unwritten_count,
               "reads of scratch never written");
    add_listed(warnings, &analysis->clashes, analysis->clash_count,
               "bundles with two writes to one word");
}

void ka_vliw_analysis_free(ka_vliw_analysis *analysis)
{
    free(analysis->events.items);
    free(analysis->values.items);
    free(analysis->scratch_writers);
    free(analysis->memory_writers);
    free(analysis->unwritten_reported);
    free(analysis->clash_reported);
    ka_strings_free(&analysis->unwritten);
    ka_strings_free(&analysis->clashes);
    *analysis = (ka_vliw_analysis){0};
}
