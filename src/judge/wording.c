#include "judge/wording.h"

#include "target/child.h"
#include "target/poison.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>

const char ka_views_words[] = "sliced or transposed views";

const char *ka_buffer_name(const ka_problem *problem, int buffer)
{
    return buffer == KA_WORKSPACE ? "the workspace" : problem->signature.tensors[buffer].name;
}

void ka_word_stray_access(const ka_stage *stage, ka_spot spot, bool wrote, ka_finding *finding)
{
    const ka_buffer *buffer = &stage->call.buffers[spot.buffer];
    const char *name = ka_buffer_name(stage->problem, spot.buffer),
               *verb = wrote ? "writes" : "reads";
    int64_t size = ka_dtypes[buffer->dtype].block_bytes, extent = ka_buffer_extent_bytes(buffer);
    int64_t index = ka_dtype_elements(buffer->dtype, spot.offset_bytes < 0
                                                         ? -ka_round_up(-spot.offset_bytes, size)
                                                         : spot.offset_bytes);
    const char *unit = spot.buffer == KA_WORKSPACE ? "byte" : "element";
    finding->fault = wrote ? KA_FAULT_WRITE_OUTSIDE : KA_FAULT_READ_OUTSIDE;
    finding->spot = spot;
    if (spot.offset_bytes < 0)
        ka_format(finding->message, sizeof finding->message,
                  "%s before the start of %s, at %s %" PRId64, verb, name, unit, index);
    else if (spot.offset_bytes >= extent)
        ka_format(finding->message, sizeof finding->message,
                  "%s past the end of %s, at %s %" PRId64 " of %" PRId64, verb, name, unit, index,
                  ka_dtype_elements(buffer->dtype, extent));
    else
        ka_format(finding->message, sizeof finding->message,
                  "%s the padding between the rows of %s, at element %" PRId64, verb, name, index);
}

static void word_crash(const ka_stage *stage, const ka_outcome *outcome, ka_finding *finding)
{
    static const struct {
        int signal;
        const char *words;
    } known[] = {
        {SIGSEGV, "a segmentation fault (SIGSEGV)"},
        {SIGBUS, "a bus error (SIGBUS)"},
        {SIGILL, "a trap (SIGILL), as from __builtin_trap() or a jump to what is not code"},
        {SIGTRAP, "a trap (SIGTRAP), as from __builtin_trap()"},
        {SIGFPE, "an arithmetic trap (SIGFPE), such as an integer division by zero"},
        {SIGABRT, "an abort (SIGABRT)"},
        {SIGKILL, "SIGKILL, which is also how the system ends a process for lack of memory"},
    };
    if (outcome->breach[0]) {
        finding->fault = KA_FAULT_CONVENTION;
        ka_format(finding->message, sizeof finding->message, "%s", outcome->breach);
        return;
    }
    const ka_buffer *buffer =
        outcome->fault_slot >= 0 ? &stage->call.buffers[outcome->fault_slot] : NULL;
    if (buffer && buffer->data && !outcome->fault_unaddressed) {
        int64_t start = buffer->data - stage->arena->mapping.starts[outcome->fault_slot];
        ka_word_stray_access(stage, (ka_spot){outcome->fault_slot, outcome->fault_offset - start},
                             outcome->fault_wrote, finding);
        return;
    }
    finding->fault = KA_FAULT_CRASH;
    finding->misaligned = outcome->fault_unaddressed;
    finding->killed = outcome->code == SIGKILL || outcome->code == SIGTERM ||
                      outcome->code == SIGINT || outcome->code == SIGHUP;
    ka_format(finding->message, sizeof finding->message, "crashes with signal %d", outcome->code);
    for (int i = 0; i < KA_COUNT(known); i++)
        if (known[i].signal == outcome->code)
            ka_format(finding->message, sizeof finding->message, "crashes with %s", known[i].words);
}

void ka_word_outcome(const ka_stage *stage, const ka_outcome *outcome, double timeout_s,
                     ka_finding *finding)
{
    char *message = finding->message;
    size_t size = sizeof finding->message;
    if (outcome->ending <= KA_CORRUPTED) {
        finding->declined = outcome->ending == KA_DECLINED;
        finding->ruinous = outcome->ending == KA_CORRUPTED;
        finding->bad_address = finding->ruinous && outcome->bad_address;
        finding->fault = finding->declined ? KA_FAULT_NONE : KA_FAULT_EXCEPTION;
        ka_format(message, size, "%s",
                  outcome->message[0] || finding->declined ? outcome->message : "reports an error");
        return;
    }
    finding->uncaught = outcome->uncaught;
    finding->spinning = outcome->spinning;
    if (outcome->ending == KA_CRASHED) {
        word_crash(stage, outcome, finding);
    } else if (outcome->ending == KA_HUNG) {
        finding->fault = KA_FAULT_HANG;
        ka_format(message, size, "hangs: no return within %s",
                  ka_seconds_text((char[32]){0}, timeout_s));
    } else if (outcome->ending == KA_EXITED && strstr(outcome->message, "Sanitizer: ")) {
        finding->fault = KA_FAULT_CRASH;
        ka_format(message, size, "is stopped by a sanitizer");
    } else if (outcome->ending == KA_EXITED) {
        finding->fault = KA_FAULT_EXIT;
        ka_format(message, size, "calls exit(%d) instead of returning", outcome->code);
    } else {
        finding->fault = KA_FAULT_FLOOD;
        ka_format(message, size, "floods the output: more than %d MiB in one call",
                  KA_FLOOD_BYTES >> 20);
    }
    if (outcome->in_setup)
        ka_append(message, size, ", in --setup");
    if (outcome->message[0] && outcome->ending != KA_FLOODED)
        ka_append(message, size, ", having printed \"%s\"", outcome->message);
}

const char *ka_word_position(const ka_task *task, int tensor, int64_t index,
                             char buffer[KA_POSITION_SIZE])
{
    index = ka_task_whole_index(task, tensor, index);
    task = ka_task_whole(task);
    /* Leading axes of size 1, such as a batch that the kernel knows nothing of, only confuse. */
    ka_tensor shown = task->tensors[tensor];
    while (shown.rank > 2 && shown.shape[0] == 1)
        memmove(shown.shape, shown.shape + 1, (size_t)--shown.rank * sizeof *shown.shape);
    char position[160];
    ka_tensor_position(&shown, index, position, sizeof position);
    ka_format(buffer, KA_POSITION_SIZE, "%s%s", task->signature->tensors[tensor].name,
              shown.rank ? position : "");
    return buffer;
}

const char *ka_word_miss(const ka_task *task, const ka_miss *miss, char buffer[KA_MISS_SIZE])
{
    int digits = task->tensors[miss->tensor].dtype == KA_F64 ? 17 : 9;
    ka_word_position(task, miss->tensor, miss->index, buffer);
    /* printf would show a NaN's sign, which means nothing. */
    ka_append(buffer, KA_MISS_SIZE, " is %.*g, but should be %.*g", digits,
              isnan(miss->got) ? NAN : miss->got, digits,
              isnan(miss->expected) ? NAN : miss->expected);
    if (miss->bound > 0 && isfinite(miss->bound))
        ka_append(buffer, KA_MISS_SIZE, " +- %.2g", miss->bound);
    return buffer;
}

void ka_word_element(const ka_task *task, int tensor, int64_t index, ka_finding *finding,
                     const char *format, ...)
{
    char position[KA_POSITION_SIZE];
    int used = ka_format(finding->message, sizeof finding->message, "%s ",
                         ka_word_position(task, tensor, index, position));
    va_list args;
    va_start(args, format);
    ka_vformat(finding->message + used, sizeof finding->message - (size_t)used, format, args);
    va_end(args);
    finding->spot = (ka_spot){tensor, 0};
    finding->index = tensor >= task->signature->input_count ? index : -1;
}

void ka_word_tally(const ka_task *task, ka_finding *finding)
{
    const ka_tally *tally = &finding->tally;
    const ka_miss *miss = &tally->first;
    ka_flaw flaw = {0};
    if (!tally->wrong && task->op->find_flaw && task->op->find_flaw(task, &flaw)) {
        finding->fault = KA_FAULT_VALUE;
        finding->mild = flaw.excuse;
        ka_word_element(task, flaw.tensor, flaw.index, finding, "%s", flaw.words);
        return;
    }
    if (!tally->wrong && !tally->excused)
        return;
    bool probe = ka_task_has_trait(task, KA_PATTERN_EXACT);
    finding->fault =
        miss->bound == 0 && (probe || !tally->bounded) ? KA_FAULT_EXACT : KA_FAULT_VALUE;
    finding->mild = tally->wrong ? NULL : tally->excuse;
    finding->spot = (ka_spot){miss->tensor, 0};
    finding->index = miss->index;
    ka_word_miss(task, miss, finding->message);
    if (tally->wrong > 1)
        ka_append(finding->message, sizeof finding->message,
                  " (%" PRId64 " of %" PRId64 "%s are wrong)", tally->wrong, tally->judged,
                  task->excerpt ? " that were fetched" : "");
}

bool ka_word_memory(ka_stage *stage, const ka_task *task, ka_finding *finding)
{
    ka_stray stray;
    int tensor;
    int64_t index;
    if (ka_stage_find_stray(stage, &stray)) {
        ka_word_stray_access(stage, (ka_spot){stray.buffer, stray.offset_bytes}, stray.wrote,
                             finding);
        return true;
    }
    if (!ka_stage_find_difference(stage, task, false, &tensor, &index))
        return false;
    const char *name = task->signature->tensors[tensor].name;
    char position[KA_POSITION_SIZE];
    finding->fault = KA_FAULT_INPUT_CHANGED;
    finding->spot = (ka_spot){tensor, 0};
    finding->index = -1;
    ka_format(finding->message, sizeof finding->message, "%s is overwritten, though %s is an input",
              index < 0 ? name : ka_word_position(task, tensor, index, position),
              index < 0 ? "it" : name);
    return true;
}

bool ka_is_unwritten(const ka_task *task, const ka_problem *problem, ka_poison poison, int tensor,
                     int64_t index)
{
    const ka_tensor *output = &task->tensors[tensor];
    uint64_t word = ka_poison_word(poison, output->dtype, tensor);
    int64_t first = index - index % ka_dtypes[output->dtype].block_elements;
    return !problem->zeroed && ka_poison_find_change(ka_tensor_at(output, first),
                                                     ka_dtype_bytes(output->dtype, 1), word) < 0;
}

void ka_word_single_call(const ka_task *task, const ka_problem *problem, ka_poison poison,
                         ka_finding *finding)
{
    int tensor = finding->spot.buffer;
    if (!finding->fault || tensor < 0 || finding->index < 0)
        return;
    /* One byte equals the poison by chance too often. */
    if (ka_dtype_bytes(task->tensors[tensor].dtype, 1) > 1 &&
        ka_is_unwritten(task, problem, poison, tensor, finding->index)) {
        finding->fault = KA_FAULT_UNWRITTEN;
        ka_word_element(task, tensor, finding->index, finding, "is never written");
    }
    finding->index = finding->tally.first.index = ka_task_whole_index(task, tensor, finding->index);
}

ka_precision ka_word_precision(const ka_problem *problem, double bits)
{
    /* Rounding both operands of each product leaves about 1.5 bits more than they have. */
    bool products = problem->op->flops && problem->signature.input_count > 1;
    if (bits >= 45)
        return (ka_precision){true, "f64", "f64", 0x1p-52};
    if (bits >= 20 && bits < 30)
        return (ka_precision){true, "f32", "f32", 0x1p-24};
    if (products && bits >= 7.5 && bits < 14)
        return bits < 10.5 ? (ka_precision){true, "bf16", "bf16", 0x1p-8}
                           : (ka_precision){true, "TF32", "tf32", 0x1p-10};
    return ka_word_rough_precision(bits);
}

ka_precision ka_word_rough_precision(double bits)
{
    ka_precision rough = {.roundoff = exp2(-fmax(floor(bits) - 2, 4))};
    ka_format(rough.name, sizeof rough.name, "about %.0f bits", bits);
    ka_format(rough.flag, sizeof rough.flag, "%.0f", fmax(floor(bits) - 2, 4));
    return rough;
}
