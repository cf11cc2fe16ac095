/* Each tensor has one style, which its key picks: many faults need several elements to agree, as
 * when the longest sequence fills its last tile and a shorter one does not. */
#include "ops/positions.h"

#include "base/coprime.h"

#include <math.h>

/* Past the streams of the tensors' own noise, and of finish(). */
enum { FIRST_STREAM = 64 };

/* Kernels cut loops into tiles of 2^2 to 2^9 elements. */
enum { LEAST_TILE_POWER = 2, MOST_TILE_POWER = 9 };

typedef struct drawing {
    ka_limits limits;
    int64_t tile, columns;
    uint64_t key;
} drawing;

/* Element `i` of a tensor. `random` is that element's own. */
typedef int64_t style(const drawing *d, int64_t i, ka_random *random);

static int64_t clamp(int64_t value, ka_limits limits)
{
    return ka_max(ka_min(value, limits.high), limits.low);
}

static int64_t size_of(ka_limits limits)
{
    return ka_max(limits.high - limits.low + 1, 1);
}

static int64_t anywhere(ka_random *random, ka_limits limits)
{
    return clamp(limits.low + (int64_t)(ka_random_real(random) * (double)size_of(limits)), limits);
}

static int64_t near_a_tile(ka_random *random, ka_limits limits, int64_t tile)
{
    static const int64_t steps[] = {0, 0, 1, -1};
    int64_t place = anywhere(random, limits), step = KA_RANDOM_PICK(random, steps);
    int64_t widest = ka_min(ilogb((double)size_of(limits)), MOST_TILE_POWER);
    int64_t power = ka_random_int(random, ka_min(LEAST_TILE_POWER, widest), widest);
    if (tile < 2 || ka_random_one_in(random, 2))
        tile = (int64_t)1 << power;
    return clamp((place + tile / 2) / tile * tile + step, limits);
}

int64_t ka_telling_number(ka_random *random, ka_limits limits, int64_t tile)
{
    int64_t choice = ka_random_int(random, 0, 9), inset = ka_random_one_in(random, 4);
    return choice == 0   ? clamp(limits.low + inset, limits)
           : choice == 1 ? clamp(limits.high - inset, limits)
           : choice < 7  ? near_a_tile(random, limits, tile)
                         : anywhere(random, limits);
}

static int64_t uniform(const drawing *d, int64_t i, ka_random *random)
{
    (void)i;
    return anywhere(random, d->limits);
}

static int64_t telling(const drawing *d, int64_t i, ka_random *random)
{
    (void)i;
    return ka_telling_number(random, d->limits, d->tile);
}

/* The shortest beside the longest; the first beside the last. */
static int64_t at_the_ends(const drawing *d, int64_t i, ka_random *random)
{
    if (ka_random_one_in(random, 4))
        return telling(d, i, random);
    return ka_random_one_in(random, 2) ? d->limits.low : d->limits.high;
}

/* All long, and only some of them a whole number of tiles. */
static int64_t near_the_top(const drawing *d, int64_t i, ka_random *random)
{
    ka_random shared = {d->key};
    int64_t top = near_a_tile(
        &shared, (ka_limits){d->limits.high - size_of(d->limits) / 4, d->limits.high}, d->tile);
    (void)i;
    if (ka_random_one_in(random, 3))
        return top;
    return anywhere(random, (ka_limits){top - (top - d->limits.low) / 8, top});
}

static int64_t all_equal(const drawing *d, int64_t i, ka_random *random)
{
    (void)random;
    return telling(d, i, &(ka_random){d->key});
}

static int64_t in_runs(const drawing *d, int64_t i, ka_random *random)
{
    enum { LONGEST_RUN = 80 };
    int64_t run = 2 + (int64_t)(d->key % LONGEST_RUN) / (d->key >> 32 & 1 ? 1 : 16);
    (void)random;
    return telling(d, i, &(ka_random){ka_key(~d->key, i / run)});
}

/* As words are: the commonest takes over a third, and the tail is long. The head sits at either
 * end, or anywhere. */
static int64_t heavy_headed(const drawing *d, int64_t i, ka_random *random)
{
    int64_t size = size_of(d->limits), head = all_equal(d, i, random) - d->limits.low;
    double share = ka_random_real(random);
    int64_t rank = (int64_t)pow((double)size + 1, share * share * share) - 1;
    return d->limits.low + (head + rank) % size;
}

/* No repeats until every value has come up. */
static int64_t distinct(const drawing *d, int64_t i, ka_random *random)
{
    int64_t size = size_of(d->limits);
    /* A step this small cannot overflow, whatever the size of a tensor. */
    int64_t step = ka_coprime_below(1 + (int64_t)(d->key % 4096), size);
    return d->limits.low + (all_equal(d, i, random) - d->limits.low + step * i) % size;
}

static style *const index_styles[] = {uniform,      telling,      telling,  at_the_ends,
                                      near_the_top, all_equal,    in_runs,  distinct,
                                      heavy_headed, heavy_headed, distinct, uniform};
static style *const length_styles[] = {telling,      telling,      telling, at_the_ends,
                                       near_the_top, near_the_top, uniform, all_equal};

/* Markers come nowhere, here and there, nearly everywhere, or as padding at the end of each row. */
static bool is_marker(const drawing *d, int64_t i, ka_random *random)
{
    ka_random row = {ka_key(d->key + 1, i / d->columns)};
    switch (ka_key(d->key, 1) % 5) {
    case 0:
        return false;
    case 1:
        return !ka_random_one_in(random, 8);
    case 2:
        return i % d->columns >= ka_telling_number(&row, (ka_limits){0, d->columns}, 0);
    default:
        return ka_random_one_in(random, 4);
    }
}

static void draw_each(ka_task *task, int input, drawing d)
{
    ka_tensor *tensor = &task->tensors[input];
    bool lengths = task->op->inputs[input].kind == KA_INPUT_LENGTH;
    bool in_order = task->in_order >> input & 1, even = ka_positions_are_even(task, input);
    int64_t marker = d.limits.low;
    bool marked = marker == -1 && d.limits.high >= 0;
    d.limits.low += marked;

    ka_random choice = {ka_key(d.key, 0)};
    style *draw = even      ? uniform
                  : lengths ? KA_RANDOM_PICK(&choice, length_styles)
                            : KA_RANDOM_PICK(&choice, index_styles);
    int64_t first = task->origin * (tensor->rank > 1 ? d.columns : 1);
    for (int64_t i = first; i < first + tensor->count; i++) {
        ka_random random = {ka_key(d.key + 2, i)};
        int64_t value = lengths && even ? d.limits.high
                        : in_order      ? d.limits.low + i % size_of(d.limits)
                                        : draw(&d, i, &random);
        if (marked && !even && is_marker(&d, i, &random))
            value = marker;
        ka_tensor_set(tensor, i - first, (double)value);
    }
}

/* Each segment wishes for a length, and gets it while there is room. One takes what is left. Where
 * the wishes are small, that is a prompt among decoding steps. */
static void draw_segments(ka_tensor *tensor, int64_t start, drawing d)
{
    ka_random random = {d.key};
    int64_t segments = d.columns - 1, total = d.limits.high, left = total;
    int64_t mean = ka_ceil_div(total, segments);
    const ka_limits wishes[] = {{0, 2 * mean}, {0, 2 * mean}, {1, ka_max(mean, 1)}, {0, mean},
                                {0, 2},        {1, 1},        {mean / 2, mean}};
    d.limits = KA_RANDOM_PICK(&random, wishes);
    style *wish = KA_RANDOM_PICK(&random, length_styles);
    int64_t taker = ka_telling_number(&random, (ka_limits){0, segments - 1}, 0);
    /* Starting after the taker moves the segments that go short, which would else be the last. */
    for (int64_t turn = 1; turn <= segments; turn++) {
        int64_t i = (taker + turn) % segments;
        int64_t length =
            i == taker ? left : ka_min(wish(&d, i, &(ka_random){ka_key(d.key, i)}), left);
        ka_tensor_set(tensor, start + i + 1, (double)length);
        left -= length;
    }
    ka_tensor_set(tensor, start, 0);
    for (int64_t i = start + 1; i <= start + segments; i++)
        ka_tensor_set(tensor, i, ka_tensor_get(tensor, i - 1) + ka_tensor_get(tensor, i));
}

static void draw_offsets(ka_task *task, int input, drawing d)
{
    ka_tensor *tensor = &task->tensors[input];
    bool even = ka_positions_are_even(task, input) || d.columns == 1;
    double each = (double)d.limits.high / (double)ka_max(d.columns - 1, 1);
    uint64_t key = d.key;
    for (int64_t row = 0; row < ka_tensor_rows(tensor); row++) {
        d.key = ka_key(key, row + (tensor->rank > 1 ? task->origin : 0));
        if (!even)
            draw_segments(tensor, row * d.columns, d);
        for (int64_t i = 0; even && i < d.columns; i++)
            ka_tensor_set(tensor, row * d.columns + i, rint((double)i * each));
    }
}

static int64_t size_named(const ka_task *task, const char *dim)
{
    return dim ? task->dims[ka_signature_dim(task->signature, dim)] : 1;
}

ka_limits ka_positions_limits(const ka_task *task, int input)
{
    const ka_input_rule *rule = &task->op->inputs[input];
    int64_t size = size_named(task, rule->dim) * size_named(task, rule->tile);
    return (ka_limits){rule->least, size - (rule->kind == KA_INPUT_INDEX)};
}

void ka_positions_draw(ka_task *task, int input, ka_limits limits)
{
    const ka_input_rule *rule = &task->op->inputs[input];
    drawing d = {limits, size_named(task, rule->tile), ka_tensor_columns(&task->tensors[input]),
                 ka_key(task->key, FIRST_STREAM + input)};
    /* Two inputs of offsets agree now and then, as the queries and keys of a prompt do. */
    if (rule->kind == KA_INPUT_OFFSETS && ka_key(task->key, FIRST_STREAM - 1) % 3 == 0)
        d.key = ka_key(task->key, FIRST_STREAM - 2);
    if (task->tensors[input].count)
        (rule->kind == KA_INPUT_OFFSETS ? draw_offsets : draw_each)(task, input, d);
}

bool ka_positions_valid(const ka_task *task, int input, bool values)
{
    const ka_tensor *tensor = &task->tensors[input];
    bool offsets = task->op->inputs[input].kind == KA_INPUT_OFFSETS;
    int64_t columns = ka_tensor_columns(tensor);
    ka_limits limits = ka_positions_limits(task, input);
    if ((double)limits.high > ka_dtypes[tensor->dtype].largest ||
        (offsets ? columns <= (limits.high > 0) : limits.high < limits.low && tensor->count))
        return false;
    for (int64_t i = 0; values && i < tensor->count; i++) {
        double low = (double)limits.low, high = (double)limits.high;
        double value = ka_tensor_get(tensor, i);
        if (offsets && i % columns == 0)
            high = 0;
        else if (offsets)
            low = (i + 1) % columns ? ka_tensor_get(tensor, i - 1) : high;
        if (value < low || value > high)
            return false;
    }
    return true;
}
