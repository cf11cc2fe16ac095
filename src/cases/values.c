#include "cases/values.h"

#include "cases/coincidences.h"
#include "cases/examples.h"
#include "cases/narrow_values.h"
#include "ops/positions.h"

#include <math.h>

enum { PIECE_ELEMENTS = 2048, PIECES_AT_A_TIME = 16 };

/* finish() draws from the stream after those of the 16 tensors that version 1 had room for. Further
 * tensors skip it. */
enum { FINISH_STREAM = 16 };

static bool has_room_for_probes(const ka_problem *problem)
{
    for (int i = 0; i < problem->signature.input_count; i++) {
        const ka_range *range = &problem->tensors[i].range;
        bool fixed = !range->expressions[0].count && !range->expressions[1].count;
        if (range->set && !(fixed && range->limits[0] <= -128 && range->limits[1] >= 127))
            return false;
    }
    return true;
}

static bool suits(const ka_problem *problem, const ka_pattern *pattern)
{
    bool has_reals = false;
    for (int i = 0; i < problem->signature.input_count; i++)
        has_reals |= problem->op->inputs[i].kind == KA_INPUT_DATA &&
                     ka_dtype_is_real(problem->tensors[i].dtype);
    if ((problem->op->traits & pattern->needs) != pattern->needs ||
        !ka_narrow_suits(problem, pattern) || !ka_coincidence_suits(problem, pattern))
        return false;
    if (pattern->traits & KA_PATTERN_UNBOUNDED)
        return has_reals && !ka_problem_is_narrowed(problem);
    /* A 16-bit kernel that declares its precision may round partial sums, exact or not. */
    if (pattern->traits & KA_PATTERN_EXACT)
        return has_room_for_probes(problem) &&
               !(problem->arithmetic.declared > 0 && problem->arithmetic.u_storage > 0);
    /* One bound for a whole tensor cannot be estimated when its rows differ wildly. */
    return problem->op->reference || !(pattern->traits & KA_PATTERN_MIXED);
}

int ka_patterns_in(const ka_problem *problem, int generator,
                   const ka_pattern *list[KA_MAX_PATTERNS])
{
    int count = 0;
    for (const ka_pattern *general = ka_patterns; general->name; general++) {
        const ka_pattern *own = ka_pattern_override(problem->op, generator, general);
        if (ka_pattern_is_in(general, generator) && suits(problem, own ? own : general))
            list[count++] = own ? own : general;
    }
    for (const ka_pattern *own = problem->op->patterns; own && own->name; own++) {
        bool listed = false;
        for (int i = 0; i < count; i++)
            listed |= list[i] == own;
        if (!listed && ka_pattern_is_in(own, generator) && suits(problem, own) &&
            count < KA_MAX_PATTERNS)
            list[count++] = own;
    }
    for (const ka_pattern *codes = ka_code_patterns; codes->name; codes++)
        if (ka_pattern_is_in(codes, generator) && suits(problem, codes) && count < KA_MAX_PATTERNS)
            list[count++] = codes;
    return count;
}

const ka_pattern *ka_pattern_with(const ka_problem *problem, int generator, unsigned traits)
{
    const ka_pattern *list[KA_MAX_PATTERNS];
    for (int i = 0, count = ka_patterns_in(problem, generator, list); i < count; i++)
        if ((list[i]->traits & traits) == traits)
            return list[i];
    return NULL;
}

/* How one tensor is generated. */
typedef struct recipe {
    const ka_task *task;
    const ka_rows *rows;
    const ka_tensor *tensor;
    int index;
    uint64_t key;
    int64_t origin;
    void (*fill)(const ka_span *span, double *values);
    ka_dtype range;
    ka_code_style style;
    bool unscaled, keeps_subnormals, ranged, narrowed;
    double limits[2], ends[2];
} recipe;

static void fill_scales(const ka_span *span, double *values)
{
    for (int64_t j = 0; j < span->count; j++)
        values[j] = (0.5 + values[j] * values[j]) / 32;
}

/* Three deviations reach the ends of a byte's range, so loud patterns give runs of extremes. Wider
 * integers keep to the same range, where no sensible operator overflows. */
static void spread_integers(ka_dtype dtype, double *values, int64_t count)
{
    double middle = ka_dtypes[dtype].kind == KA_UNSIGNED ? 128 : 0;
    for (int64_t i = 0; i < count; i++) {
        double value = 42 * values[i];
        value = value < -128 ? -128 : value < 127 ? value : 127;
        values[i] = dtype == KA_BOOL ? value > 0 : middle + value;
    }
}

/* A value outside the limits lands at an unrelated place inside, the same for equal values. */
static void fold(const recipe *r, double *values, int64_t count)
{
    double low = r->limits[0], high = r->limits[1];
    bool real = ka_dtype_is_real(r->tensor->dtype);
    for (int64_t i = 0; i < count; i++) {
        double value = values[i];
        if (isinf(low) || isinf(high)) {
            value *= real ? 1 : 42;
            values[i] = value < low ? low + fabs(value) : value > high ? high - fabs(value) : value;
        } else if (!real || !(value >= low && value <= high)) {
            uint64_t bits;
            memcpy(&bits, &value, sizeof bits);
            double share = (double)(ka_mix(bits) >> 11) * 0x1p-53;
            values[i] = real ? fmin(low * (1 - share) + high * share, high)
                             : low + floor(share * (high - low + 1));
        }
    }
}

/* Kernels may flush subnormal inputs, so those appear only where that is the question. */
static void lift_subnormals(double normal, double *values, int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(values[i]);
        values[i] = size < normal && size > 0 ? copysign(normal + size, values[i]) : values[i];
    }
}

static void store_narrow(const recipe *r, int64_t row, int64_t rows, int64_t column, int64_t count,
                         double *values, char *to)
{
    ka_narrow_span span = {.dtype = r->tensor->dtype,
                           .range = r->range,
                           .style = r->style,
                           .first = column,
                           .count = count,
                           .whole = r->unscaled,
                           .spreads = !r->unscaled && !r->ranged,
                           .limits = r->ranged ? r->limits : NULL};
    for (int64_t i = 0; i < rows; i++) {
        span.key = ka_key(r->key, (uint64_t)(row + i));
        ka_narrow_store(&span, values + i * count, to + ka_dtype_bytes(span.dtype, i * count));
    }
}

static void generate_piece(const recipe *r, int64_t row, int64_t rows, int64_t column,
                           int64_t count, void *to)
{
    double values[PIECE_ELEMENTS];
    const ka_tensor *tensor = r->tensor;
    bool narrow = ka_dtypes[tensor->dtype].narrow;
    int64_t columns = ka_tensor_columns(tensor), origin = r->origin;
    int64_t row_origin = tensor->rank > 1 ? origin : 0, column_origin = origin - row_origin;
    r->rows->noise(r->key, row + row_origin, rows, column + column_origin, count, values);

    ka_random random;
    ka_span span = {.task = r->task,
                    .rows = r->rows,
                    .tensor = r->index,
                    .range = r->range,
                    .narrowed = r->narrowed,
                    .length = columns + column_origin,
                    .first = column + column_origin,
                    .count = count,
                    .random = &random,
                    .ends = r->ranged && ka_dtype_is_real(tensor->dtype) ? r->ends : NULL};
    for (int64_t i = 0; r->fill && i < rows; i++) {
        span.row = row + row_origin + i;
        random.state = ka_mix(r->key ^ (uint64_t)span.row * KA_GOLDEN);
        r->fill(&span, values + i * count);
    }
    if (ka_dtype_underflow(r->range) > 0 && !r->keeps_subnormals)
        lift_subnormals(ka_dtype_underflow(r->range), values, rows * count);
    if (r->ranged && !r->unscaled)
        fold(r, values, rows * count);
    else if (!ka_dtype_is_real(tensor->dtype) && !r->unscaled && !narrow)
        spread_integers(tensor->dtype, values, rows * count);
    if (narrow)
        store_narrow(r, row + row_origin, rows, column + column_origin, count, values, to);
    else
        r->rows->store(tensor->dtype, values, to, rows * count);
}

/* A piece is several short rows, or part of a long one. */
static void generate_pieces(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const recipe *r = context;
    int64_t columns = ka_tensor_columns(r->tensor), rows = ka_tensor_rows(r->tensor);
    int64_t across = ka_ceil_div(columns, PIECE_ELEMENTS),
            down = ka_max(PIECE_ELEMENTS / columns, 1);
    for (int64_t piece = begin; piece < end; piece++) {
        int64_t row = piece / across * down, column = piece % across * PIECE_ELEMENTS;
        generate_piece(r, row, ka_min(down, rows - row), column,
                       ka_min(PIECE_ELEMENTS, columns - column),
                       ka_tensor_at(r->tensor, row * columns + column));
    }
}

/* Moves each limit inwards to a value that the type holds, so that rounding cannot cross it. */
static void tighten(ka_dtype dtype, double limits[2])
{
    const ka_dtype_info *info = &ka_dtypes[dtype];
    for (int end = 0; end < 2; end++) {
        double limit = limits[end], inwards = end ? -1 : 1;
        if (isinf(limit))
            continue;
        limit = fmin(fmax(limit, info->lowest), info->largest);
        double gap = info->kind == KA_REAL
                         ? ka_dtype_roundoff(dtype) * fmax(fabs(limit), info->smallest_normal)
                         : 0.5;
        limits[end] = ka_element_round(dtype, limit);
        if ((limits[end] - limit) * inwards < 0)
            limits[end] = ka_element_round(dtype, limit + inwards * gap);
    }
}

static uint64_t stream_of(int index)
{
    return (uint64_t)index + (index >= FINISH_STREAM);
}

static recipe recipe_for(const ka_problem *problem, const ka_task *task, int index)
{
    const ka_pattern *pattern = task->pattern;
    bool input = index < problem->signature.input_count;
    ka_input_kind kind = input ? problem->op->inputs[index].kind : KA_INPUT_WEIGHT;
    recipe r = {.task = task, .index = index};
    r.key = ka_key(task->key, stream_of(index));
    r.tensor = ka_task_input(task, index);
    r.range = ka_dtypes[r.tensor->dtype].narrow ? KA_F32 : r.tensor->dtype;
    r.origin = task->origin;
    if (input && ka_input_is_positions(&problem->op->inputs[index]))
        kind = KA_INPUT_DATA;
    if (ka_dtype_is_real(r.range) &&
        ka_dtypes[problem->arithmetic.range].smallest_normal > ka_dtypes[r.range].smallest_normal)
        r.range = problem->arithmetic.range;

    /* A pattern in one operand only is a case of its own: bugs can cancel between two. */
    bool plain_partner = pattern->traits & KA_PATTERN_FIRST_INPUT ||
                         (!(pattern->traits & KA_PATTERN_FAVOURED) && ka_mix(task->key) % 3 == 0);
    r.unscaled = pattern->traits & KA_PATTERN_EVERY_INPUT && kind < KA_INPUT_INDEX;
    bool takes =
        kind == KA_INPUT_DATA || (kind == KA_INPUT_WEIGHT && pattern->traits & KA_PATTERN_WEIGHTS);
    if (input && problem->op->inputs[index].fill)
        r.fill = problem->op->inputs[index].fill;
    else if (r.unscaled || (takes && (index == 0 || !plain_partner)))
        r.fill = pattern->fill;
    else if (kind == KA_INPUT_SCALE)
        r.fill = fill_scales;
    r.keeps_subnormals = pattern->traits & KA_PATTERN_SOFT;
    r.narrowed = ka_problem_is_narrowed(problem);
    r.ranged = problem->tensors[index].range.set;
    r.style = kind == KA_INPUT_DATA && !r.ranged ? pattern->style : KA_CODES_NEAREST;
    r.unscaled &= !r.ranged || pattern->traits & KA_PATTERN_EXACT;
    if (r.ranged) {
        ka_problem_range(problem, index, task->dims, r.limits);
        tighten(r.tensor->dtype, r.limits);
        for (int end = 0; end < 2; end++)
            r.ends[end] = problem->tensors[index].range.open[end] ? NAN : r.limits[end];
    }
    return r;
}

static void generate_positions(const ka_problem *problem, ka_task *task, int input)
{
    if (problem->op->inputs[input].dim) {
        ka_positions_draw(task, input, ka_positions_limits(task, input));
        return;
    }
    double limits[2];
    ka_problem_range(problem, input, task->dims, limits);
    tighten(task->tensors[input].dtype, limits);
    ka_positions_draw(task, input, (ka_limits){(int64_t)limits[0], (int64_t)limits[1]});
}

void ka_values_generate(const ka_problem *problem, ka_task *task, const ka_rows *rows,
                        ka_pool *pool)
{
    /* The index after the last input stands for the old contents of the first output. */
    for (int i = 0; i <= problem->signature.input_count; i++) {
        if (ka_problem_draws_positions(problem, task->generator, i)) {
            generate_positions(problem, task, i);
            continue;
        }
        recipe r = recipe_for(problem, task, i);
        r.rows = rows;
        if (!r.tensor->present || r.tensor->count == 0)
            continue;
        int64_t columns = ka_tensor_columns(r.tensor);
        int64_t pieces =
            ka_ceil_div(ka_tensor_rows(r.tensor), ka_max(PIECE_ELEMENTS / columns, 1)) *
            ka_ceil_div(columns, PIECE_ELEMENTS);
        ka_pool_for(pool, pieces, PIECES_AT_A_TIME, generate_pieces, &r);
    }
    if (problem->op->finish)
        problem->op->finish(task, &(ka_random){ka_key(task->key, FINISH_STREAM)});
    ka_examples_put(problem, task);
}

typedef struct chosen_rows {
    recipe r;
    const ka_tensor *part;
    int64_t (*start_of)(void *context, int64_t row);
    void *context;
} chosen_rows;

static void generate_chosen(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const chosen_rows *c = context;
    int64_t columns = ka_tensor_columns(c->part), length = ka_tensor_columns(c->r.tensor);
    int64_t across = ka_ceil_div(columns, PIECE_ELEMENTS);
    for (int64_t piece = begin; piece < end; piece++) {
        int64_t row = piece / across, column = piece % across * PIECE_ELEMENTS;
        int64_t start = c->start_of(c->context, row);
        generate_piece(&c->r, start / length, 1, start % length + column,
                       ka_min(PIECE_ELEMENTS, columns - column),
                       ka_tensor_at(c->part, row * columns + column));
    }
}

void ka_values_generate_rows(const ka_problem *problem, const ka_task *whole, int index,
                             const ka_tensor *part, int64_t (*start_of)(void *context, int64_t row),
                             void *context, const ka_rows *rows, ka_pool *pool)
{
    chosen_rows c = {recipe_for(problem, whole, index), part, start_of, context};
    c.r.rows = rows;
    int64_t columns = ka_max(ka_tensor_columns(part), 1);
    ka_pool_for(pool, ka_tensor_rows(part) * ka_ceil_div(columns, PIECE_ELEMENTS),
                PIECES_AT_A_TIME * ka_max(PIECE_ELEMENTS / columns, 1), generate_chosen, &c);
}

ka_recipe ka_values_recipe(const ka_problem *problem, const ka_task *task, int index)
{
    if (ka_example_for(problem, task, index))
        return (ka_recipe){KA_FILL_ON_HOST};
    const ka_input_rule *rule = &problem->op->inputs[index];
    bool input = index < problem->signature.input_count;
    if (!task->pattern || task->origin || problem->makes_inputs ||
        ka_dtypes[ka_task_input(task, index)->dtype].narrow ||
        (input && (rule->kind >= KA_INPUT_INDEX || rule->finished || rule->fill)))
        return (ka_recipe){KA_FILL_ON_HOST};
    recipe r = recipe_for(problem, task, index);
    double underflow = ka_dtype_underflow(r.range);
    bool integer = !ka_dtype_is_real(r.tensor->dtype);
    bool masks = task->op->traits & KA_OP_MASKS && index == 0 && !r.narrowed;
    return (ka_recipe){
        .fill = !r.fill                 ? KA_FILL_NOISE
                : r.fill == fill_scales ? KA_FILL_SCALES
                                        : ka_pattern_portable_fill(task->pattern),
        .traits = (underflow > 0 ? KA_RECIPE_F16_RANGE : 0) |
                  (underflow > 0 && !r.keeps_subnormals ? KA_RECIPE_LIFTS : 0) |
                  (r.unscaled ? 0
                   : r.ranged ? KA_RECIPE_FOLDS
                   : integer  ? KA_RECIPE_SPREADS
                              : 0) |
                  (masks ? KA_RECIPE_MASKS : 0),
        .stream = stream_of(index),
        .limits = {r.ranged ? r.limits[0] : -INFINITY, r.ranged ? r.limits[1] : INFINITY},
        .smallest_normal = ka_dtypes[r.range].smallest_normal,
    };
}
