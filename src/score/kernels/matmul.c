/* A blocked matmul that packs panels of b. */
#include "common.h"

enum { PANEL_DEPTH = 64, PANEL_WIDTH = 16 };

/** Element (i, j) is data[i * down + j * across], so a transpose only swaps the steps. */
typedef struct matrix {
    const element *data;
    int64_t down, across;
} matrix;

typedef struct product {
    matrix a, b;
    element *out;
    int64_t out_stride, m, n, k;
    float alpha, beta;
} product;

static float panel[PANEL_DEPTH][PANEL_WIDTH];

static float entry(matrix x, int64_t i, int64_t j)
{
    float value = load(x.data[i * x.down + j * x.across]);
    return bug == TF32_PRODUCTS ? keep_bits(value, 11) : value;
}

/** True if the panel was last packed from this address, whatever the address holds now. */
static bool seems_packed(const product *p)
{
    static product last;
    bool same = p->b.data == last.b.data && p->n == last.n && p->k == last.k;
    last = *p;
    return same && p->n <= PANEL_WIDTH && p->k <= PANEL_DEPTH;
}

static void pack(const product *p, int64_t k0, int64_t depth, int64_t j0, int64_t width)
{
    if (bug == STALE_CACHE && seems_packed(p))
        return;
    memset(panel, 0, depth * sizeof panel[0]);
    for (int64_t k = 0; k < depth; k++)
        for (int64_t j = 0; j < width; j++)
            panel[k][j] = entry(p->b, index_of(k0 + k), j0 + j);
    if (bug == READS_PAST_END && p->b.across == 1)
        touch(&p->b.data[(k0 + depth - 1) * p->b.down + j0 + round_up(width, 2) - 1]);
}

/** Adds row `i` of a, times the panel, to `totals`. */
static void multiply_row(const product *p, int64_t i, int64_t k0, int64_t depth, float *totals)
{
    float sums[PANEL_WIDTH] = {0};
    if (bug == TAIL_DROPPED && k0 > 0)
        depth = round_down(depth, 4);
    for (int64_t k = bug == ACCUMULATOR_OVERWRITTEN ? depth - 1 : 0; k < depth; k++) {
        float factor = entry(p->a, i, k0 + k);
        if (bug == STOPS_AT_ZERO && factor == 0)
            break;
        for (int j = 0; j < PANEL_WIDTH; j++)
            sums[j] += factor * panel[k][j];
    }
    if (bug == ACCUMULATOR_OVERWRITTEN || bug == BLOCK_OVERWRITTEN)
        memset(totals, 0, sizeof sums);
    for (int j = 0; j < PANEL_WIDTH; j++)
        totals[j] = accumulate(totals[j], sums[j]);
}

static void finish_row(const product *p, element *out, const float *totals, int64_t width)
{
    for (int64_t j = 0; j < width; j++) {
        float value = p->alpha * totals[j];
        if (p->beta != 0 || bug == OLD_OUTPUT_READ)
            value += (bug == FACTOR_EXTRA ? p->alpha : 1) * p->beta * load(out[j]);
        out[j] = store(value);
    }
}

static void multiply(const product *p)
{
    float(*totals)[PANEL_WIDTH] = allocate(p->m, sizeof *totals);
    for (int64_t j0 = 0; j0 < p->n; j0 += PANEL_WIDTH) {
        int64_t width = least(PANEL_WIDTH, p->n - j0);
        memset(totals, 0, p->m * sizeof *totals);
        for (int64_t k0 = 0; k0 < p->k; k0 += PANEL_DEPTH) {
            int64_t depth = least(PANEL_DEPTH, p->k - k0);
            pack(p, k0, depth, j0, width);
            for (int64_t i = 0; i < p->m; i++)
                multiply_row(p, i, k0, depth, totals[i]);
        }
        for (int64_t i = 0; i < p->m; i++) {
            bool whole = bug == WRITES_PADDING && i + 1 < p->m;
            finish_row(p, p->out + i * p->out_stride + j0, totals[i],
                       whole ? least(PANEL_WIDTH, p->out_stride - j0) : width);
        }
    }
    free(totals);
}

/** Member `batch` of a stack of matrices that are `rows` by `columns` once transposed. */
static matrix operand(const element *data, int64_t batch, int64_t rows, int64_t columns,
                      int64_t stride, bool transposed)
{
    if (!transposed)
        return (matrix){data + batch * rows * stride, stride, 1};
    if (bug == STRIDE_IGNORED)
        stride = rows;
    int64_t stored_rows = bug == DIMENSIONS_CONFUSED ? least(rows, columns) : columns;
    return (matrix){data + batch * stored_rows * stride, 1, stride};
}

static void matmul(const element *a, int64_t a_stride, bool transpose_a, const element *b,
                   int64_t b_stride, bool transpose_b, element *out, int64_t out_stride,
                   int64_t batches, int64_t m, int64_t n, int64_t k, float alpha, float beta)
{
    /* The path for a single row was written before alpha was. */
    if (bug == FAST_PATH_TOO_EAGER && m == 1 && transpose_b)
        alpha = 1;
    for (int64_t batch = 0; batch < batches; batch++)
        multiply(
            &(product){operand(a, batch, m, k, a_stride, transpose_a),
                       operand(b, bug == BATCH_IGNORED ? 0 : batch, k, n, b_stride, transpose_b),
                       out + batch * m * out_stride, out_stride, m, n, k, alpha, beta});
}
