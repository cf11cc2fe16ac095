/* The body of a ka_rows table. The including file defines ROWS_TABLE, its name, and LANES, the
 * doubles in a vector; VECTOR_MATHS(name) if it can call libmvec; and NEON if it has that. */
#include "tensor/rows.h"

#include "tensor/functions_template.h"
#include "tensor/transfer_template.h"

static double sum(const double *x, int64_t n)
{
    vector total = {0};
    for (int64_t i = 0; i < n; i += LANES)
        total += get_some(x + i, n - i, 0);
    return lane_sum(total);
}

static double dot(const double *x, const double *y, int64_t n)
{
    vector total = {0};
    for (int64_t i = 0; i < n; i += LANES)
        total += get_some(x + i, n - i, 0) * get_some(y + i, n - i, 0);
    return lane_sum(total);
}

static inline double max(const double *x, int64_t n)
{
    vector most = splat(-INFINITY), other = most;
    int64_t i = 0;
    for (; i + 2 * LANES <= n; i += 2 * LANES) {
        most = larger(get(x + i), most);
        other = larger(get(x + i + LANES), other);
    }
    for (; i < n; i += LANES)
        most = larger(get_some(x + i, n - i, -INFINITY), most);
    return lane_max(larger(other, most));
}

static inline void affine(const double *x, double scale, double shift, double *y, int64_t n)
{
    int64_t i = 0;
    for (; i + LANES <= n; i += LANES)
        put(y + i, scale * get(x + i) + shift);
    if (i < n)
        put_some(y + i, n - i, scale * get_some(x + i, n - i, 0) + shift);
}

static inline vector weighed(vector weight, vector x, double shift)
{
    return choose(weight == 0, splat(0), magnitude(weight) * (magnitude(x) + shift));
}

static inline void weigh(const double *weight, const double *x, double shift, double *y, int64_t n)
{
    int64_t i = 0;
    for (; i + LANES <= n; i += LANES)
        put(y + i, weighed(get(weight + i), get(x + i), shift));
    if (i < n)
        put_some(y + i, n - i,
                 weighed(get_some(weight + i, n - i, 0), get_some(x + i, n - i, 0), shift));
}

static void weigh_rows(const double *weight, const double *x, const double *shifts, double *y,
                       int64_t rows, int64_t n)
{
    for (int64_t row = 0; row < rows; row++)
        weigh(weight + row * n, x + row * n, shifts[row], y + row * n, n);
}

/* p = exp(x - top), along one row; returns their sum. */
static inline double sum_exponentials(const ka_softmax_rows *b, int64_t row)
{
    vector total = {0};
    double top = b->top[row];
    for (int64_t i = row * b->columns, end = i + b->columns; i < end; i += LANES) {
        for (int k = 0; k < KA_COUNT(b->upcoming); k++)
            __builtin_prefetch(
                /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the array. */
                (const void *)((uintptr_t)b->upcoming[k].start + i * b->upcoming[k].bytes_each), 0,
                2);
        vector term = exponential(get_some(b->x + i, end - i, -INFINITY) - top);
        put_some(b->p + i, end - i, term);
        total += term;
    }
    return lane_sum(total);
}

static inline void softmax_of_short_rows(ka_softmax_rows b, ka_row_map *exponentials, int n)
{
    for (int64_t row = 0; row < b.rows; row++) {
        double top = -INFINITY;
        for (int j = 0; j < n; j++)
            top = b.x[row * n + j] > top ? b.x[row * n + j] : top;
        for (int j = 0; j < n; j++)
            b.p[row * n + j] = b.x[row * n + j] - top;
        b.top[row] = top;
    }
    exponentials(b.p, b.p, b.rows * n);
    for (int64_t row = 0; row < b.rows; row++) {
        double total = 0;
        for (int j = 0; j < n; j++)
            total += b.p[row * n + j];
        for (int j = 0; j < n; j++)
            b.p[row * n + j] *= 1 / total;
        b.total[row] = total;
    }
}

/* Each step runs over all the rows, so that none waits for a store of the step before. */
static void softmax(const ka_softmax_rows *block, const ka_row_maths *maths)
{
    ka_softmax_rows b = *block;
    int64_t n = b.columns;
#pragma GCC unroll 4
    for (int known = 1; known <= SHORT_ROW; known++) {
        if (n == known) {
            softmax_of_short_rows(b, maths->exp, known);
            return;
        }
    }
    for (int64_t row = 0; row < b.rows; row++)
        b.top[row] = max(b.x + row * n, n);
    for (int64_t row = 0; row < b.rows; row++) {
        double *p = b.p + row * n;
        if (maths->exp == row_exp) {
            b.total[row] = sum_exponentials(&b, row);
        } else {
            affine(b.x + row * n, 1, -b.top[row], p, n);
            maths->exp(p, p, n);
            b.total[row] = sum(p, n);
        }
    }
    for (int64_t row = 0; row < b.rows; row++)
        affine(b.p + row * n, 1 / b.total[row], 0, b.p + row * n, n);
}

static void multiply(const double *x, const double *y, double *z, int64_t n)
{
    for (int64_t i = 0; i < n; i += LANES)
        put_some(z + i, n - i, get_some(x + i, n - i, 0) * get_some(y + i, n - i, 0));
}

/* A prefix is the one LANES places back plus a window of LANES terms, so that the lanes need no
 * shuffles. The first vector and the tail go one term at a time. */
static ka_extent walk(const double *x, int64_t n)
{
    double head[LANES] = {0}, prefix = 0;
    int64_t i = 0;
    for (; i < ka_min(n, LANES); i++)
        head[i] = prefix += x[i];
    vector prefixes = get(head), reach = larger(magnitude(prefixes), splat(0));
    for (; i + LANES <= n; i += LANES) {
        vector window = get(x + i);
        for (int back = 1; back < LANES; back++)
            window += get(x + i - back);
        prefixes += window;
        reach = larger(magnitude(prefixes), reach);
    }
    for (prefix = prefixes[LANES - 1]; i < n; i++)
        reach = larger(magnitude(splat(prefix += x[i])), reach);
    return (ka_extent){lane_max(reach), dot(x, x, n)};
}

static ka_extent spread(const double *weight, const double *x, double centre, int64_t n)
{
    vector reach = {0}, squares = {0};
    for (int64_t i = 0; i < n; i += LANES) {
        vector term = get_some(weight + i, n - i, 0) * (get_some(x + i, n - i, centre) - centre);
        reach += magnitude(term);
        squares += term * term;
    }
    return (ka_extent){lane_sum(reach), lane_sum(squares)};
}

static double smooth_sum(const double *x, double bend, double cap, int64_t n)
{
    vector total = {0};
    for (int64_t i = 2; i < n; i += LANES) {
        vector here = get_some(x + i, n - i, 0), size = magnitude(here);
        vector curve = here - 2 * get_some(x + i - 1, n - i, 0) + get_some(x + i - 2, n - i, 0);
        total += choose(magnitude(curve) <= bend, choose(size < cap, size, splat(cap)), splat(0));
    }
    return lane_sum(total);
}

/* As wide as leaves every accumulator in a register. */
enum { TILE_VECTORS = LANES == 8 ? 2 : 1 };

static inline void tile(const ka_panel *p, int64_t row, int64_t column, bool with_squares)
{
    vector sums[KA_PANEL_ROWS][TILE_VECTORS] = {0}, squares[KA_PANEL_ROWS][TILE_VECTORS] = {0};
    const double *a = p->a + row * p->a_row_step, *b = p->b + column;
    for (int64_t k = 0; k < p->depth; k++, a += p->a_depth_step, b += p->columns) {
#pragma GCC unroll 4
        for (int i = 0; i < KA_PANEL_ROWS; i++) {
            vector left = splat(a[i * p->a_row_step]);
            for (int v = 0; v < TILE_VECTORS; v++) {
                vector right = get(b + v * LANES);
                sums[i][v] = multiply_add(left, right, sums[i][v]);
                if (with_squares)
                    squares[i][v] = multiply_add(left * left, right * right, squares[i][v]);
            }
        }
    }
#pragma GCC unroll 4
    for (int i = 0; i < KA_PANEL_ROWS; i++) {
        for (int v = 0; v < TILE_VECTORS; v++) {
            int64_t at = (row + i) * p->columns + column + v * LANES;
            put(p->sums + at, get(p->sums + at) + sums[i][v]);
            if (with_squares)
                put(p->squares + at, get(p->squares + at) + squares[i][v]);
        }
    }
}

static void panel(const ka_panel *p)
{
    for (int64_t column = 0; column < p->columns; column += TILE_VECTORS * LANES) {
        for (int64_t row = 0; row < p->rows; row += KA_PANEL_ROWS) {
            if (p->squares)
                tile(p, row, column, true);
            else
                tile(p, row, column, false);
        }
    }
}

/* The first `count` gauges are read. */
static inline bool screen_by(ka_screen s, int count, int64_t n, double *largest_error)
{
    vector largest = splat(*largest_error), suspects = {0};
    for (int64_t i = 0; i < n; i += LANES) {
        vector got = get_some(s.got + i, n - i, 0), value = get_some(s.value + i, n - i, 0);
        vector allowed = multiply_add(splat(s.relative), magnitude(value), splat(s.floor));
        for (int k = 0; k < count; k++)
            allowed =
                multiply_add(splat(s.weights[k]), get_some(s.gauges[k] + i, n - i, 0), allowed);
        vector error = magnitude(got - value);
        /* An infinite error never passes: an infinite reference makes `allowed` infinite too. */
        suspects = choose((error - allowed <= 0) | (got == value), suspects, splat(1));
        largest = larger(error, largest);
    }
    *largest_error = lane_max(largest);
    return lane_max(suspects) > 0;
}

static bool screen(const ka_screen *given, int64_t n, double *largest_error)
{
    ka_screen s = *given;
    int count = 0;
    for (int k = 0; k < KA_COUNT(s.gauges); k++) {
        s.gauges[count] = given->gauges[k];
        s.weights[count] = given->weights[k];
        count += given->gauges[k] != NULL;
    }
    return count == 0   ? screen_by(s, 0, n, largest_error)
           : count == 1 ? screen_by(s, 1, n, largest_error)
           : count == 2 ? screen_by(s, 2, n, largest_error)
                        : screen_by(s, 3, n, largest_error);
}

const ka_rows ROWS_TABLE = {
    .load = load,
    .store = store,
    .gather = gather,
    .noise = noise,
    .maths = {.exp = row_exp, .erfc = row_erfc, .tanh = row_tanh},
    .sum = sum,
    .dot = dot,
    .max = max,
    .affine = affine,
    .weigh = weigh,
    .weigh_rows = weigh_rows,
    .softmax = softmax,
    .multiply = multiply,
    .panel = panel,
    .walk = walk,
    .spread = spread,
    .smooth_sum = smooth_sum,
    .screen = screen,
};
