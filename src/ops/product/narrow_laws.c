/* The laws of dot and matmul in narrow types, and of scaled_matmul. They write whole rows, of
 * numbers that every type holds, and read back what was stored. */
#include "ops/laws/helpers.h"

#include "base/coprime.h"
#include "ops/product/product.h"
#include "tensor/blocks.h"

enum { A, B, A_SCALE, B_SCALE, B_ZERO };

/* How many multiplications a law may spend on sums of its own; and how many terms add exactly. */
enum { MOST_TERMS = 1 << 16, MOST_EXACT_TERMS = 1 << 15 };

/* The three operators as one. Lines run along K, and count through all the batches. */
typedef struct setup {
    ka_task *task;
    const ka_tensor *out;
    int64_t lines[2], depth, judged_columns;
    bool along_k[2], scaled;
    double alpha, beta;
} setup;

static double attr_or(const ka_task *task, const char *name, double absent)
{
    int index = ka_op_attr(task->op, name);
    return index < 0 ? absent : task->attrs[index];
}

/* False for an fp8 output, whose rounding would hide whatever a law could show. */
static bool set_up(ka_law_env *env, setup *s)
{
    ka_task *task = env->task;
    const ka_tensor *out = ka_law_output(task);
    *s =
        (setup){task, out, {out->rank > 1 ? out->shape[out->rank - 2] : 1, ka_tensor_columns(out)}};
    s->along_k[A] = attr_or(task, "transpose_a", 0) == 0;
    s->along_k[B] = attr_or(task, "transpose_b", 1) != 0;
    s->depth = task->dims[out->rank > 1 ? ka_signature_dim(task->signature, "K") : 0];
    s->judged_columns = (int64_t)attr_or(task, "n_valid", (double)s->lines[B]);
    s->scaled = task->signature->input_count > 2;
    s->alpha = attr_or(task, "alpha", 1);
    s->beta = attr_or(task, "beta", 0);
    return !ka_dtypes[out->dtype].narrow && out->count && s->depth && s->judged_columns;
}

/* The line of an operand that an output is made from. */
static int64_t line_of(const setup *s, int which, int64_t output)
{
    int64_t row = output / s->lines[B];
    return which == A ? row : row / s->lines[A] * s->lines[B] + output % s->lines[B];
}

static void apply_scales(const setup *s, int which, int64_t line, int64_t first, int64_t n,
                         double *values)
{
    const ka_tensor *scales = &s->task->tensors[A_SCALE + which];
    int64_t rows = (int64_t)attr_or(s->task, which == A ? "a_rows" : "b_rows", 1);
    int64_t group = (int64_t)attr_or(s->task, which == A ? "a_group" : "b_group", 0);
    double zero_point = attr_or(s->task, "zero_point", 0), scale = 1, zero = 0;
    for (int64_t k = first; k < first + n; k++, values++) {
        if (k == first || (group && k % group == 0)) {
            int64_t at = (rows ? line / rows : 0) * scales->shape[1] + (group ? k / group : 0);
            scale = ka_law_get_or(scales, at, 1);
            zero = which == B ? zero_point + ka_law_get_or(&s->task->tensors[B_ZERO], at, 0) : 0;
        }
        *values = (*values - zero) * scale;
    }
}

static void read_line(const setup *s, int which, int64_t line, int64_t first, int64_t n, double *to)
{
    const ka_tensor *tensor = &s->task->tensors[which];
    int64_t lines = s->lines[which], start = line / lines * lines * s->depth + line % lines;
    if (s->along_k[which])
        ka_elements_load(tensor->dtype, tensor->data, line * s->depth + first, n, to);
    for (int64_t k = 0; !s->along_k[which] && k < n; k++)
        to[k] = ka_tensor_get(tensor, start + (first + k) * lines);
    if (s->scaled)
        apply_scales(s, which, line, first, n, to);
}

/* With `hot` negative, each element is -2, -1, 1 or 2. Otherwise line i holds only a 1, at
 * (hot + i) mod K. */
static void write_operand(ka_law_env *env, const setup *s, int which, int64_t hot)
{
    static const double integers[] = {1, 2, -1, -2};
    const ka_tensor *tensor = &s->task->tensors[which];
    int64_t lines = s->lines[which], last = ka_dtypes[tensor->dtype].lowest < 0 ? 3 : 1;
    double run[KA_MAX_BLOCK];
    for (int64_t first = 0; first < tensor->count; first += KA_MAX_BLOCK) {
        int64_t count = ka_min(KA_MAX_BLOCK, tensor->count - first);
        for (int64_t j = 0, i = first; j < count && hot >= 0; j++, i++) {
            int64_t line =
                s->along_k[which] ? i / s->depth : i / (lines * s->depth) * lines + i % lines;
            run[j] = (s->along_k[which] ? i : i / lines) % s->depth == (hot + line) % s->depth;
        }
        for (int64_t j = 0; j < count && hot < 0; j++)
            run[j] = integers[ka_random_bits(&env->random) & last];
        ka_blocks_encode_whole(tensor->dtype, run, ka_tensor_at(tensor, first), count);
    }
}

/* Of a large product, every few outputs are checked, from the last one back. `hidden` is the size
 * of what a kernel may add and take away again; negative if every sum is exact. */
static void expect_products(ka_law_env *env, const setup *s, double hidden, const char *when)
{
    int64_t width = s->judged_columns, cells = s->out->count / s->lines[B] * width;
    int64_t step = ka_coprime_below(cells * ka_max(s->depth, 32) / MOST_TERMS + 1, width);
    bool exact = hidden < 0 && s->alpha == 1 && s->beta == 0 && env->arithmetic->declared == 0;
    bool holds = ka_law_run(env, s->task);
    for (int64_t cell = cells - 1; holds && cell >= 0; cell -= step) {
        int64_t at = cell / width * s->lines[B] + cell % width, terms = 0;
        double sum = 0, magnitude = 0, runs[2][KA_MAX_BLOCK];
        for (int64_t first = 0; first < s->depth; first += KA_MAX_BLOCK) {
            int64_t count = ka_min(KA_MAX_BLOCK, s->depth - first);
            for (int which = A; which <= B; which++)
                read_line(s, which, line_of(s, which, at), first, count, runs[which]);
            for (int64_t k = 0; k < count; k++) {
                double term = runs[A][k] * runs[B][k];
                sum += term;
                magnitude += fabs(term);
                terms += term != 0;
            }
        }
        double old = s->beta * ka_law_get_or(&s->task->old_output, at, 0);
        ka_rounding rounding = {fabs(s->alpha * sum) + fabs(old),
                                fabs(s->alpha) * (magnitude + fmax(hidden, 0)), (double)terms};
        holds = ka_law_expect(env, s->task, s->task->signature->input_count, at,
                              exact ? ka_element_round(s->out->dtype, sum) : s->alpha * sum + old,
                              exact ? 0 : ka_law_tolerance(env, rounding), when);
    }
}

static void integers_at(ka_law_env *env, const double *scales, int count, const char *when)
{
    setup s;
    if (!set_up(env, &s) || s.depth > MOST_EXACT_TERMS)
        return;
    for (int which = A; which <= B; which++) {
        write_operand(env, &s, which, -1);
        if (s.scaled)
            ka_law_scatter(env, &s.task->tensors[A_SCALE + which], scales, count);
    }
    if (s.scaled)
        ka_law_scatter(env, &s.task->tensors[B_ZERO], (const double[]){0, 1, 3}, 3);
    expect_products(env, &s, -1, when);
}

static void exact_integers(ka_law_env *env)
{
    integers_at(env, &(double){1}, 1, "with integers at unit scales");
}

static void scales_multiply(ka_law_env *env)
{
    integers_at(env, (const double[]){0.5, 1, 2}, 3, "with integers, at scales of 1/2, 1 and 2");
}

/* A kernel may add an offset of up to 32 steps to each element, and take its products away later.
 * This is the most that one such product can be. */
static double largest_product(const setup *s)
{
    double size = 1;
    for (int i = A; i <= (s->scaled ? B_SCALE : B); i++) {
        const ka_tensor *tensor = &s->task->tensors[i];
        const ka_block_format *format = ka_dtypes[tensor->dtype].format;
        double largest = tensor->present ? ka_tensor_largest(tensor) : 1;
        if (i == B && s->scaled)
            largest += fabs(attr_or(s->task, "zero_point", 0)) +
                       ka_tensor_largest(&s->task->tensors[B_ZERO]);
        size *= format && (format->code_bias || format->has_mins) ? 32 * largest : largest;
    }
    return size;
}

/* The other operand keeps its drawn codes and scales, which the kernel has to decode. */
static void picks_an_element(ka_law_env *env)
{
    setup s;
    if (!set_up(env, &s))
        return;
    int which = ka_random_one_in(&env->random, 2) ||
                        (s.scaled && s.task->tensors[B_ZERO].present) ||
                        attr_or(s.task, "zero_point", 0) != 0
                    ? A
                    : B;
    write_operand(env, &s, which, ka_random_int(&env->random, 0, s.depth - 1));
    expect_products(env, &s, sqrt((double)s.depth) * largest_product(&s),
                    which == A ? "with a single 1 in its row of a" : "with a single 1 in b");
}

static ka_rounding rounding_of(const setup *s)
{
    double depth = (double)s->depth;
    return (ka_rounding){fabs(s->beta) * ka_tensor_largest(&s->task->old_output),
                         fabs(s->alpha) * depth * largest_product(s), depth};
}

static void permute_rows(ka_law_env *env)
{
    setup s;
    if (set_up(env, &s))
        ka_law_permute(env, "M", rounding_of(&s));
}

static void batch_alone(ka_law_env *env)
{
    setup s;
    if (set_up(env, &s))
        ka_law_alone(env, "B", rounding_of(&s));
}

/* With integers, so that both sums are exact and the law stays sharp at any length. */
static void rotate_blocks(ka_law_env *env)
{
    setup s;
    if (!set_up(env, &s) || s.depth > MOST_EXACT_TERMS || env->arithmetic->declared > 0)
        return;
    int64_t unit = 1;
    for (int which = A; which <= B; which++) {
        write_operand(env, &s, which, -1);
        unit = ka_max(unit, ka_dtypes[s.task->tensors[which].dtype].block_elements);
    }
    ka_task *rotated = s.depth > unit && ka_law_run(env, s.task) ? ka_law_fork(env) : NULL;
    if (!rotated)
        return;
    int64_t turn = unit * ka_random_int(&env->random, 1, s.depth / unit - 1);
    for (int which = A; which <= B; which++) {
        const ka_tensor *from = &s.task->tensors[which], *to = &rotated->tensors[which];
        size_t head = (size_t)ka_dtype_bytes(from->dtype, turn);
        memcpy(to->data, ka_tensor_at(from, turn), ka_tensor_bytes(from) - head);
        memcpy(ka_tensor_at(to, s.depth - turn), from->data, head);
    }
    if (ka_law_run(env, rotated))
        ka_law_expect(env, rotated, s.task->signature->input_count, 0, ka_tensor_get(s.out, 0), 0,
                      "after moving blocks from the front to the back");
}

/* clang-format off */
#define ANCHORS                                                                                    \
    {"exact_integers", "at unit scales, small integers give the exact dot product", 0,             \
     exact_integers},                                                                              \
    {"picks_an_element", "a single 1 in one operand picks out a decoded element of the other", 0,  \
     picks_an_element}
/* clang-format on */

const ka_law ka_narrow_dot_laws[] = {
    ANCHORS,
    {"rotate_blocks", "the order of the blocks changes nothing", 0, rotate_blocks},
    {0},
};

const ka_law ka_narrow_matmul_laws[] = {
    ANCHORS,
    {"permute_rows", "permuting the rows of a permutes those of out", 0, permute_rows},
    {"batch_alone", "a batch equals its members run alone", 0, batch_alone},
    {0},
};

const ka_law ka_scaled_matmul_laws[] = {
    ANCHORS,
    {"scales_multiply", "each scale multiplies the terms of its own tile, and no others", 0,
     scales_multiply},
    {0},
};
