/* The laws of matmul, qmatmul and qmatmul_acc. */
#include "ops/laws/helpers.h"
#include "ops/product/qmatmul.h"

#include "base/coprime.h"

enum { A, B };

/* How many multiplications a law may spend on sums of its own, and on reruns. */
enum { MOST_TERMS = 1 << 18, MOST_RERUN_TERMS = 1 << 21 };

/* The three operators as one: each has only some of these attributes. */
typedef struct setup {
    ka_task *task;
    ka_product p;
    double alpha, beta;
    bool scaled, relu;
    int out;
} setup;

static double attr_or(const ka_task *task, const char *name, double absent)
{
    int index = ka_op_attr(task->op, name);
    return index < 0 ? absent : task->attrs[index];
}

static setup setup_of(ka_task *task)
{
    setup s = {task, ka_product_plain(task), attr_or(task, "alpha", 1), attr_or(task, "beta", 0)};
    s.p.transpose_a = attr_or(task, "transpose_a", 0) != 0;
    s.p.transpose_b = attr_or(task, "transpose_b", 0) != 0;
    s.p.judged_columns = (int64_t)attr_or(task, "n_valid", (double)s.p.columns);
    s.relu = attr_or(task, "relu", 0) != 0;
    s.out = task->signature->input_count;
    s.scaled = s.out == KA_Q_OUT;
    return s;
}

/* Rows count through all the batches. */
static int64_t all_rows(const setup *s)
{
    return s->p.batches * s->p.rows;
}

static int64_t a_index(const setup *s, int64_t row, int64_t k)
{
    const ka_product *p = &s->p;
    return p->transpose_a ? (row / p->rows * p->depth + k) * p->rows + row % p->rows
                          : row * p->depth + k;
}

static double b_value(const setup *s, int64_t row, int64_t k, int64_t column)
{
    const ka_product *p = &s->p;
    int64_t within = p->transpose_b ? column * p->depth + k : k * p->columns + column;
    return ka_tensor_get(&s->task->tensors[B], row / p->rows * p->depth * p->columns + within);
}

static setup at_unit_scales(ka_law_env *env)
{
    setup s = setup_of(env->task);
    for (int scale = KA_Q_A_SCALE; s.scaled && scale <= KA_Q_B_SCALE; scale++)
        ka_law_fill(&s.task->tensors[scale], 1);
    return s;
}

static void scatter_operands(ka_law_env *env, const double *choices, int count)
{
    ka_law_scatter(env, &env->task->tensors[A], choices, count);
    ka_law_scatter(env, &env->task->tensors[B], choices, count);
}

static const double small_integers[] = {-2, -1, 1, 2};

/* At unit scales, a product of `sum` should give this output. `magnitude` is that of its terms, or
 * 0 if they add up exactly. */
static bool expect_product(ka_law_env *env, const setup *s, int64_t row, int64_t column, double sum,
                           double magnitude, const char *when)
{
    int64_t index = row * s->p.columns + column;
    double old = s->beta * ka_law_get_or(&s->task->old_output, index, 0);
    double wanted = s->relu ? fmax(sum, 0) : s->alpha * sum + old;
    ka_rounding rounding = {fabs(s->alpha * sum) + fabs(old), fabs(s->alpha) * magnitude,
                            magnitude > 0 || old != 0 ? (double)s->p.depth : 0};
    return ka_law_expect(env, s->task, s->out, index, wanted, ka_law_tolerance(env, rounding),
                         when);
}

static void not_trivial(ka_law_env *env)
{
    setup s = at_unit_scales(env);
    scatter_operands(env, (const double[]){1, 2}, 2);
    ka_law_fill(&s.task->old_output, 0);
    if (s.p.depth == 0 || fabs(s.alpha) < 0x1p-10 || !ka_law_run(env, s.task))
        return;
    const ka_tensor *out = &s.task->tensors[s.out];
    for (int64_t i = 0; i < out->count && !*env->violation; i++) {
        if (i % s.p.columns >= s.p.judged_columns || ka_tensor_get(out, i) * s.alpha > 0)
            continue;
        char position[64];
        ka_tensor_position(out, i, position, sizeof position);
        ka_format(env->violation, sizeof env->violation,
                  "out%s is %g, though every element of a and b is positive", position,
                  ka_tensor_get(out, i));
    }
}

/* Of a large product, every few outputs are checked, from the last one back. */
static void integer_products(ka_law_env *env, const double *choices, int count)
{
    setup s = at_unit_scales(env);
    scatter_operands(env, choices, count);
    int64_t width = s.p.judged_columns, cells = all_rows(&s) * width;
    if (cells == 0 || !ka_law_run(env, s.task))
        return;
    bool exact = s.alpha == 1 && s.beta == 0 && env->arithmetic->declared == 0 &&
                 (s.p.depth < 1 << 22 || !ka_dtype_is_real(s.task->tensors[A].dtype));
    int64_t step = ka_coprime_below(cells * s.p.depth / MOST_TERMS + 1, width);
    for (int64_t cell = cells - 1; cell >= 0; cell -= step) {
        int64_t row = cell / width, column = cell % width;
        double sum = 0, magnitude = 0;
        for (int64_t k = 0; k < s.p.depth; k++) {
            double term = ka_tensor_get(&s.task->tensors[A], a_index(&s, row, k)) *
                          b_value(&s, row, k, column);
            sum += term;
            magnitude += fabs(term);
        }
        double rounded =
            ka_element_round(s.task->tensors[s.out].dtype, s.relu ? fmax(sum, 0) : sum);
        const char *when = "with integers at unit scales";
        if (exact ? !ka_law_expect(env, s.task, s.out, row * s.p.columns + column, rounded, 0, when)
                  : !expect_product(env, &s, row, column, sum, magnitude, when))
            return;
    }
}

static void exact_integers(ka_law_env *env)
{
    bool one_signed = ka_random_one_in(&env->random, 3);
    integer_products(env, small_integers + 2 * one_signed, one_signed ? 2 : 4);
}

static void exact_extremes(ka_law_env *env)
{
    static const double extremes[] = {-128, -128, 127};
    integer_products(env, extremes, KA_COUNT(extremes));
}

/* A move that rounding could hide is not demanded. */
static bool row_moved(const ka_law_env *env, const setup *s, int64_t row)
{
    bool visible = false;
    for (int64_t i = row * s->p.columns; i < row * s->p.columns + s->p.judged_columns; i++) {
        double before = ka_tensor_get(&s->task->tensors[s->out], i);
        if (ka_tensor_get(&env->spare->tensors[s->out], i) != before)
            return true;
        double old = fabs(s->beta * ka_law_get_or(&s->task->old_output, i, 0));
        ka_rounding rounding = {fabs(before) + 2 * old, .terms = (double)s->p.depth};
        visible |= fabs(s->alpha) > ka_law_tolerance(env, rounding);
    }
    return !visible;
}

/* Each run flips one element in every row, counting from the end. Rows start at different places,
 * so that between them they cover a row that is too long for a run each. */
static void every_element_counts(ka_law_env *env)
{
    if (ka_op_attr(env->task->op, "relu") >= 0)
        env->task->attrs[KA_Q_RELU] = 0;
    setup s = at_unit_scales(env);
    scatter_operands(env, small_integers, KA_COUNT(small_integers));
    if (!ka_law_run(env, s.task))
        return;
    int64_t depth = s.p.depth, terms = all_rows(&s) * s.p.columns * depth;
    int64_t runs = ka_min(ka_min(depth, 48), 2 + MOST_RERUN_TERMS / (terms + 1));
    for (int64_t run = 0; run < runs; run++) {
        ka_task *flipped = ka_law_fork(env);
        for (int64_t row = 0; flipped && row < all_rows(&s); row++) {
            int64_t at = a_index(&s, row, depth - 1 - (row * runs + run) % depth);
            ka_tensor_set(&flipped->tensors[A], at, -ka_tensor_get(&flipped->tensors[A], at));
        }
        if (!flipped || !ka_law_run(env, flipped))
            return;
        for (int64_t row = 0; row < all_rows(&s); row++) {
            if (row_moved(env, &s, row))
                continue;
            char position[64];
            ka_tensor_position(&s.task->tensors[A],
                               a_index(&s, row, depth - 1 - (row * runs + run) % depth), position,
                               sizeof position);
            ka_format(env->violation, sizeof env->violation,
                      "flipping the sign of a%s leaves its row of out unchanged", position);
            return;
        }
    }
}

/* The size of the terms that Strassen's algorithm may blend into an output from other rows. */
static double blended_terms(const setup *s)
{
    const ka_tensor *tensors = s->task->tensors;
    bool blends = ka_dtype_is_real(tensors[A].dtype) && s->p.rows * s->p.columns > 1;
    return blends ? ka_tensor_largest(&tensors[A]) * ka_tensor_largest(&tensors[B]) : 0;
}

static void zero_row(ka_law_env *env)
{
    setup s = setup_of(env->task);
    int64_t first = all_rows(&s) > 1 ? ka_random_int(&env->random, 0, 1) : 0;
    for (int64_t row = first; row < all_rows(&s); row += 2)
        for (int64_t k = 0; k < s.p.depth; k++)
            ka_tensor_set(&s.task->tensors[A], a_index(&s, row, k), 0);
    if (!ka_law_run(env, s.task))
        return;
    double blended = blended_terms(&s);
    for (int64_t row = first; row < all_rows(&s); row += 2)
        for (int64_t column = 0; column < s.p.judged_columns; column++)
            if (!expect_product(env, &s, row, column, 0, blended, "with its row of a zeroed"))
                return;
}

/* Real values pass through untouched, which shows operands that were rounded on the way. */
static void picks_a_row(ka_law_env *env)
{
    setup s = at_unit_scales(env);
    if (s.p.depth == 0)
        return;
    int64_t start = ka_random_int(&env->random, 0, s.p.depth - 1);
    ka_law_fill(&s.task->tensors[A], 0);
    for (int64_t row = 0; row < all_rows(&s); row++)
        ka_tensor_set(&s.task->tensors[A], a_index(&s, row, (start + row) % s.p.depth), 1);
    if (!ka_law_run(env, s.task))
        return;
    double blended = blended_terms(&s);
    for (int64_t row = 0; row < all_rows(&s); row++)
        for (int64_t column = 0; column < s.p.judged_columns; column++)
            if (!expect_product(env, &s, row, column,
                                b_value(&s, row, (start + row) % s.p.depth, column), blended,
                                "with a single 1 in its row of a"))
                return;
}

static void relu_is_not_negative(ka_law_env *env)
{
    ka_task *task = env->task;
    task->attrs[KA_Q_RELU] = 1;
    if (!ka_law_run(env, task))
        return;
    for (int64_t i = 0; i < task->tensors[KA_Q_OUT].count; i++)
        if (!(ka_tensor_get(&task->tensors[KA_Q_OUT], i) >= 0) &&
            !ka_law_expect(env, task, KA_Q_OUT, i, 0, 0, "with relu set"))
            return;
}

static void scales_multiply(ka_law_env *env)
{
    ka_task *scaled = ka_law_fork(env);
    setup s = at_unit_scales(env);
    if (!scaled || !ka_law_run(env, s.task) || !ka_law_run(env, scaled))
        return;
    for (int64_t i = 0; i < s.task->tensors[s.out].count; i++) {
        int64_t row = i / s.p.columns, column = row / s.p.rows * s.p.columns + i % s.p.columns;
        double wanted = ka_tensor_get(&s.task->tensors[s.out], i) *
                        ka_tensor_get(&scaled->tensors[KA_Q_A_SCALE], row) *
                        ka_tensor_get(&scaled->tensors[KA_Q_B_SCALE], column);
        if (!ka_law_expect(env, scaled, s.out, i, wanted,
                           ka_law_tolerance(env, (ka_rounding){fabs(wanted)}),
                           "going by the run at unit scales"))
            return;
    }
}

static ka_rounding rounding_of(ka_law_env *env)
{
    setup s = setup_of(env->task);
    const ka_tensor *tensors = s.task->tensors;
    if (!ka_dtype_is_real(tensors[A].dtype))
        return (ka_rounding){0};
    double depth = (double)s.p.depth,
           term = ka_tensor_largest(&tensors[A]) * ka_tensor_largest(&tensors[B]);
    return (ka_rounding){fabs(s.beta) * ka_tensor_largest(&s.task->old_output),
                         fabs(s.alpha) * depth * term, depth};
}

KA_RELATION(permute_rows, permute, "M", rounding_of)
KA_RELATION(permute_terms, permute, "K", rounding_of)
KA_RELATION(batch_alone, alone, "B", rounding_of)

static void permute_columns(ka_law_env *env)
{
    ka_law_permute_first(env, "N", setup_of(env->task).p.judged_columns, rounding_of(env));
}

/* clang-format off */
#define PRODUCT_LAWS                                                                               \
    {"not_trivial", "positive operands leave no output at zero", 0, not_trivial},               \
    {"exact_integers", "at unit scales, small integers give the exact dot product", 0,          \
     exact_integers},                                                                              \
    {"every_element_counts", "a sign flip in any element of a moves its row of out", 0,         \
     every_element_counts},                                                                        \
    {"zero_row", "a zero row of a gives a zero row of the product", 0, zero_row},               \
    {"picks_a_row", "a row of a that holds a single 1 picks out a row of b", 0, picks_a_row},   \
    {"permute_rows", "permuting the rows of a permutes those of out", 0, permute_rows},         \
    {"permute_columns", "permuting the columns of b permutes those of out", 0,                  \
     permute_columns},                                                                             \
    {"permute_terms", "permuting both operands along K changes nothing", 0, permute_terms},     \
    {"batch_alone", "a batch equals its members run alone", 0, batch_alone}

#define INT8_LAWS                                                                                  \
    PRODUCT_LAWS,                                                                                  \
    {"exact_extremes", "at unit scales, -128 and 127 give the exact dot product", 0,            \
     exact_extremes}
/* clang-format on */

const ka_law ka_matmul_laws[] = {PRODUCT_LAWS, {0}};
const ka_law ka_qmatmul_acc_laws[] = {INT8_LAWS, {0}};

const ka_law ka_qmatmul_laws[] = {
    INT8_LAWS,
    {"relu_not_negative", "a fused ReLU is never negative", 0, relu_is_not_negative},
    {"scales_multiply", "each output is its value at unit scales times its two scales", 0,
     scales_multiply},
    {0},
};
