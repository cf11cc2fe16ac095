#include "ops/product/matmul.h"

#include "ops/gauge.h"
#include "ops/laws/laws.h"
#include "ops/product/narrow_gauge.h"

#include <math.h>
#include <stdlib.h>

enum { A, B, OUT };
enum { TRANSPOSE_A, TRANSPOSE_B, ALPHA, BETA, N_VALID };

static double every_column(const int64_t *dims)
{
    return (double)dims[KA_PRODUCT_N];
}

static double some_columns(const int64_t *dims, ka_random *random)
{
    int64_t n = dims[KA_PRODUCT_N], fewest = ka_random_one_in(random, 2) ? ka_max(n - 16, 1) : 1;
    return n ? (double)ka_random_int(random, fewest, n) : 0;
}

static const ka_attr attrs[] = {
    {"transpose_a", KA_ATTR_FLAG, .packs = "a", .when_packed = 0},
    {"transpose_b", KA_ATTR_FLAG, .packs = "b", .when_packed = 1},
    {"alpha", KA_ATTR_REAL, 1, .values = {0.5, -1, 2, 0.37, -1.3, 0.125, 0}, .value_count = 7},
    {"beta", KA_ATTR_REAL, 0, .values = {1, 0.5, -1, 0.7, 1, 2}, .value_count = 6},
    {"n_valid", KA_ATTR_INTEGER, .usual_for = every_column, .usual_text = "N",
     .pick = some_columns},
    {0},
};

static ka_product shape_of(const ka_task *task)
{
    ka_product product = ka_product_plain(task);
    product.judged_columns = (int64_t)task->attrs[N_VALID];
    product.transpose_a = task->attrs[TRANSPOSE_A] != 0;
    product.transpose_b = task->attrs[TRANSPOSE_B] != 0;
    return product;
}

static void fill_pairs(const ka_span *span, double *values)
{
    ka_product product = shape_of(span->task);
    if (span->tensor != OUT)
        ka_product_fill_pairs(&product, span, values);
    else
        for (int64_t j = 0; j < span->count; j++)
            values[j] = rint(2 * values[j]);
}

static const ka_pattern patterns[] = {KA_CANCELLING_PAIRS(fill_pairs), {0}};

bool ka_factor_keeps_exact(double factor)
{
    int exponent;
    return factor == 0 || (fabs(frexp(factor, &exponent)) == 0.5 && abs(exponent) <= 3);
}

static bool scales_exactly(const ka_task *task)
{
    return ka_factor_keeps_exact(task->attrs[ALPHA]) && ka_factor_keeps_exact(task->attrs[BETA]);
}

static ka_product product_of(const ka_task *task)
{
    ka_product product = shape_of(task);
    if (ka_task_has_trait(task, KA_PATTERN_CANCELLING) && scales_exactly(task))
        ka_product_find_free(&product, task->key);
    return product;
}

static bool derive(ka_task *task)
{
    return task->attrs[N_VALID] >= 0 && task->attrs[N_VALID] <= (double)task->dims[KA_PRODUCT_N];
}

static void reshape(ka_task *task)
{
    for (int operand = A; operand <= B; operand++) {
        int64_t *shape = task->tensors[operand].shape, rows = shape[1];
        if (task->attrs[operand == A ? TRANSPOSE_A : TRANSPOSE_B] != 0) {
            shape[1] = shape[2];
            shape[2] = rows;
        }
    }
}

static bool reads_output(const ka_task *task)
{
    return task->attrs[BETA] != 0;
}

static int64_t judged_columns(const ka_task *task)
{
    return (int64_t)task->attrs[N_VALID];
}

static void poison_padding(ka_task *task, ka_random *random)
{
    (void)random;
    ka_product p = shape_of(task);
    const ka_tensor *b = &task->tensors[B];
    /* The unjudged columns are the end of each batch, or of each row. */
    int64_t each = p.transpose_b ? p.depth : 1, run = p.columns * each;
    for (int64_t first = 0; first < b->count; first += run)
        ka_elements_fill(b->dtype, b->data, first + p.judged_columns * each,
                         run - p.judged_columns * each, NAN);
}

/* One stretch of a row of the output. */
typedef struct stretch {
    ka_eval *eval;
    const ka_product *product;
    int64_t batch, row, column;
    double old[KA_TILE], value[KA_TILE], g[KA_TILE], m[KA_TILE], d[KA_TILE];
    double alpha, beta, storage_factor;
    double *terms, *narrow_room;
} stretch;

/* Leaves in `terms` the old output, and then the terms of the sum. */
static void load_terms(stretch *s, int64_t j)
{
    int64_t depth = s->product->depth;
    if (!s->terms)
        s->terms = ka_eval_room(s->eval, 2 * depth + 1);
    ka_product_terms(s->eval, s->product, s->batch, s->row, s->column + j, s->terms + 1,
                     s->terms + 1 + depth);
    s->eval->rows->affine(s->terms + 1, s->alpha, 0, s->terms + 1, depth);
    s->terms[0] = s->old[j];
}

/* g = R(t) over the products. m = 0; with alpha or beta, it is the sizes of both parts.
 *
 * The old output is one more term, and a kernel may start from it: then every rounding of the
 * sum happens at its size. */
static double whole_gauge(void *context, int64_t j)
{
    stretch *s = context;
    bool old = s->eval->task->old_output.present;
    load_terms(s, j);
    double g = fmax(s->g[j], ka_gauge_sum(s->eval, s->terms + !old, s->product->depth + old));
    if (!ka_narrow_gauge_applies(s->eval, s->product))
        return g;
    if (!s->narrow_room)
        s->narrow_room = ka_eval_room(s->eval, KA_NARROW_GAUGE_ROOM * s->product->depth);
    return g + fabs(s->alpha) * ka_narrow_gauge(s->eval, s->product, s->batch, s->row,
                                                s->column + j, s->narrow_room);
}

/* A library may split K, and store each part's sum in the output's 16-bit type. Parts that are
 * added at the end lose under 3*u_storage*norm(terms) between them, however many they are; a
 * running sum that is stored 16 times, under 4*u_storage*reach. An accumulator of that type loses
 * more as K grows. Small integers stay exact while no part can pass the type's precision. */
static double split_error(void *context, int64_t j)
{
    stretch *s = context;
    double u = s->eval->arithmetic.u_storage, alpha = fabs(s->alpha);
    load_terms(s, j);
    ka_extent walk = s->eval->rows->walk(s->terms + 1, s->product->depth);
    if (s->product->depth < 2 || (s->eval->exact && 2 * walk.reach * u <= alpha))
        return 0;
    return 4 * u * fmax(walk.reach, sqrt(walk.squares));
}

#define SPLIT_SUMS(type)                                                                           \
    "sums that look split into parts rounded to 16 bits, as PyTorch's are unless "                 \
    "torch.backends.cuda.matmul.allow_" type "_reduced_precision_reduction is False"

static void emit_stretch(stretch *s, const double *sums, const double *squares, int count)
{
    ka_eval *eval = s->eval;
    const ka_product *p = s->product;
    double alpha = s->alpha, root = sqrt((double)p->depth);
    int64_t offset = (s->batch * p->rows + s->row) * p->columns + s->column;
    eval->rows->affine(sums, alpha, 0, s->value, count);
    if (eval->task->old_output.present) {
        ka_eval_read(eval, &eval->task->old_output, offset, count, s->old);
        eval->rows->affine(s->old, s->beta, 0, s->old, count);
        for (int j = 0; j < count; j++)
            s->value[j] += s->old[j];
    }
    ka_expected expected = {.value = s->value};
    if (squares) {
        /* The cheap gauge, which suits independent values: sqrt(K)*(|result| + norm(terms)). */
        bool scaled = alpha != 1 || eval->task->old_output.present || p->dequantise;
        for (int j = 0; j < count; j++) {
            s->d[j] = fabs(alpha) * (fabs(sums[j]) + sqrt(squares[j])) + fabs(s->old[j]);
            s->g[j] = (root + scaled) * s->d[j];
            s->m[j] = fabs(alpha * sums[j]) + fabs(s->old[j]) + s->storage_factor * s->d[j];
        }
        /* A kernel may store the plain product, then scale it and add the old output. */
        expected = (ka_expected){.value = s->value,
                                 .g = s->g,
                                 .m = scaled || s->storage_factor > 0 ? s->m : NULL,
                                 .d = s->d,
                                 .refine = whole_gauge,
                                 .context = s};
    }
    int out = eval->task->signature->input_count;
    ka_dtype stored = eval->task->tensors[out].dtype;
    if (stored == KA_F16 || stored == KA_BF16) {
        expected.excuse = stored == KA_F16 ? SPLIT_SUMS("fp16") : SPLIT_SUMS("bf16");
        expected.excused_error = split_error;
        expected.context = s;
    }
    ka_eval_emit(eval, out, offset, count, &expected);
}

void ka_matmul_emit(ka_eval *eval, const ka_product *product, int64_t unit, double alpha,
                    double beta, bool exact)
{
    ka_tile tile = ka_product_tile(eval, product, unit, !exact);
    int width = tile.columns.consecutive ? tile.columns.count : 1;
    stretch s = {.eval = eval, .product = product, .batch = tile.batch};
    s.alpha = alpha;
    s.beta = beta;
    s.storage_factor = ka_narrow_storage_factor(eval->task, product);
    for (int i = 0; i < tile.rows.count; i++) {
        for (int j = 0; j < tile.columns.count; j += width) {
            int64_t at = i * tile.pitch + j;
            s.row = tile.rows.at[i];
            s.column = tile.columns.at[j];
            emit_stretch(&s, tile.sums + at, exact ? NULL : tile.squares + at, width);
        }
    }
}

static void reference(ka_eval *eval, int64_t unit)
{
    ka_product product = product_of(eval->task);
    /* In 16 bits, adding the old output may follow a rounding of the product. */
    bool rounds_twice =
        eval->arithmetic.u_storage > 0 && eval->task->old_output.present && !product.free_count;
    bool exact = eval->exact && scales_exactly(eval->task) && !rounds_twice;
    ka_matmul_emit(eval, &product, unit, eval->task->attrs[ALPHA], eval->task->attrs[BETA], exact);
}

static int64_t units(const ka_task *task)
{
    ka_product product = product_of(task);
    return ka_product_tiles(&product);
}

static bool sampled(const ka_task *task)
{
    ka_product product = product_of(task);
    return ka_product_sampled(&product);
}

/* The largest 2-norm along K of any row of a, or column of b. */
static double loudest_line(const ka_tensor *operand, int64_t depth, bool along_rows)
{
    int64_t step = along_rows ? 1 : operand->shape[2];
    double most = 0;
    for (int64_t line = 0; line < operand->count / depth; line++) {
        int64_t first = line / step * step * depth + line % step;
        double squares = 0;
        for (int64_t k = 0; k < depth; k++) {
            double value = ka_tensor_get(operand, first + k * step);
            squares += value * value;
        }
        most = fmax(most, squares);
    }
    return sqrt(most);
}

/* Strassen's algorithm adds quadrants before it multiplies them, so an output with small terms
 * inherits the rounding of the largest. */
static double blended_gauge(const ka_task *task)
{
    ka_product p = shape_of(task);
    bool narrow =
        ka_dtypes[task->tensors[A].dtype].narrow || ka_dtypes[task->tensors[B].dtype].narrow;
    if (p.depth == 0 || p.rows * p.columns < 2 || narrow)
        return 0;
    return 8 * fabs(task->attrs[ALPHA]) * loudest_line(&task->tensors[A], p.depth, !p.transpose_a) *
           loudest_line(&task->tensors[B], p.depth, p.transpose_b);
}

const ka_op ka_op_matmul = {
    .name = "matmul",
    .summary = "alpha*a*b + beta*out; a transposed operand is stored [K,M] or [N,K]",
    .signature = "a[B,M,K] b[B,K,N] -> out[B,M,N]",
    .attrs = attrs,
    .dim_rules = (const ka_dim_rule[]){{"B", .typical = 3, .batch = true}, {0}},
    .patterns = patterns,
    .traits = KA_OP_SUMS | KA_OP_PRODUCTS,
    .long_dim = "M",
    .derive = derive,
    .reshape = reshape,
    .reads_output = reads_output,
    .judged_columns = judged_columns,
    .separable = ka_product_separable,
    .finish = poison_padding,
    .units = units,
    .reference = reference,
    .sampled = sampled,
    .blended_gauge = blended_gauge,
    .flops = ka_product_flops,
    .laws = ka_matmul_laws,
    .narrow_laws = ka_narrow_matmul_laws,
};
