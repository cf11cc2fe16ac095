/* sum, dot, max, argmax, cumsum and transpose. */
#include "common.h"

#include <pthread.h>
#include <sched.h>

enum { BLOCK = 256, TILE = 16 };

/** Adds up to BLOCK elements through a buffer that is padded to whole vectors. */
static float sum_block(const element *x, int64_t n)
{
    static float staged[BLOCK];
    for (int64_t j = 0; j < n; j++)
        staged[j] = load(x[j]);
    for (int64_t j = n; j < round_up(n, LANES) && bug != STALE_SCRATCH; j++)
        staged[j] = 0;
    float lanes[LANES] = {0}, total = 0;
    for (int64_t j = 0; j < n; j += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += staged[j + lane];
    for (int lane = 0; lane < LANES; lane++)
        total += lanes[lane];
    return total;
}

static void sum(const element *x, int64_t x_stride, element *out, int64_t rows, int64_t n)
{
    if (bug == SIZE_BAND && n > 16384 && n <= 32768)
        n -= n % 2;
    for (int64_t i = 0; i < rows; i++) {
        float total = 0;
        for (int64_t j = 0; j < n; j += BLOCK)
            total =
                accumulate(total, sum_block(x + index_of(i) * x_stride + j, least(BLOCK, n - j)));
        out[i] = store(total);
    }
}

/** A share of a dot product, to be added to `total`. */
typedef struct share {
    const element *a, *b;
    int64_t begin, end;
    volatile float *total;
} share;

static void *add_share(void *argument)
{
    const share *s = argument;
    float before = *s->total, part = 0;
    for (int64_t j = s->begin; j < s->end; j++)
        part += load(s->a[j]) * load(s->b[j]);
    if (bug == UPDATE_LOST)
        sched_yield();
    *s->total = before + part;
    return NULL;
}

/** Works in four shares, whose total is kept in the first float of the workspace. */
static void dot(const element *a, const element *b, element *out, int64_t n, void *workspace)
{
    enum { SHARES = 4 };
    static unsigned calls;
    float *total = workspace;
    if (bug != WORKSPACE_ASSUMED_ZERO)
        *total = 0;
    if (bug == TAIL_DROPPED && n > 4096)
        n = round_down(n, SHARES);
    /* This stands in for atomic adds, which arrive in another order each time. */
    unsigned first = bug == ORDER_VARIES ? calls++ : 0;
    share shares[SHARES];
    pthread_t threads[SHARES];
    int started = 0;
    for (unsigned i = 0; i < SHARES; i++) {
        int64_t which = (first + i) % SHARES;
        shares[i] = (share){a, b, n * which / SHARES, n * (which + 1) / SHARES, total};
        if (bug == UPDATE_LOST && !pthread_create(&threads[started], NULL, add_share, &shares[i]))
            started++;
        else
            add_share(&shares[i]);
    }
    while (started > 0)
        pthread_join(threads[--started], NULL);
    out[0] = store(*total);
}

static void maximum(const element *x, int64_t x_stride, element *out, int64_t rows, int64_t n)
{
    for (int64_t i = 0; i < rows; i++, x += x_stride) {
        float best = bug == MAX_STARTS_AT_ZERO ? 0 : bug == FINITE_INFINITY ? -1e9F : -INFINITY;
        if (bug == PADDED_TO_8 && n % 8 != 0)
            best = 0;
        /* fmaxf drops a NaN, so a NaN in the old output would go unnoticed. */
        if (bug == OLD_OUTPUT_READ)
            best = fmaxf(best, load(out[i]));
        for (int64_t j = 0; j < n; j++)
            if (load(x[j]) > best || isnan(load(x[j])))
                best = load(x[j]);
        out[i] = store(best);
    }
}

static bool beats(const element *x, int64_t later, int64_t best)
{
    float value = load(x[later]), record = load(x[best]);
    if (bug == ROUNDED_EARLY)
        return keep_bits(value, 16) > keep_bits(record, 16);
    if (value == record)
        return bug == LAST_TIE_WINS || (bug == LOWEST_LANE_WINS && later % LANES < best % LANES);
    return value > record || (isnan(value) && !isnan(record));
}

static void argmax(const element *x, int64_t *out, int64_t rows, int64_t n)
{
    for (int64_t i = 0; i < rows; i++, x += n) {
        int64_t best = 0;
        for (int64_t j = 1; j < n; j++)
            if (beats(x, j, best))
                best = j;
        out[i] = index_of(best);
    }
}

static void cumsum(const element *x, element *out, int64_t rows, int64_t n)
{
    float running = 0;
    for (int64_t i = 0; i < rows; i++, x += n, out += n) {
        if (bug != STALE_SCRATCH)
            running = 0;
        for (int64_t j = 0; j < n; j++) {
            if (bug == CARRY_LOST && j % 1024 == 0)
                running = 0;
            running = accumulate(running, load(x[j]));
            out[j] = store(running);
        }
    }
}

static void transpose(const element *x, int64_t x_stride, element *out, int64_t out_stride,
                      int64_t rows, int64_t n)
{
    if (bug == FAST_PATH_TOO_EAGER && (rows == 1 || n == 1)) {
        memcpy(out, x, rows * n * sizeof *x);
        return;
    }
    for (int64_t i0 = 0; i0 < rows; i0 += TILE)
        for (int64_t j0 = 0; j0 < n; j0 += TILE) {
            int64_t height = least(TILE, rows - i0), width = least(TILE, n - j0);
            if (bug == TAIL_DROPPED && i0 > 0 && j0 > 0 && height < TILE && width < TILE)
                continue;
            if (bug == DIMENSIONS_CONFUSED)
                width = least(width, rows - j0);
            for (int64_t i = i0; i < i0 + height; i++)
                for (int64_t j = j0; j < j0 + width; j++)
                    out[j * out_stride + i] = x[i * x_stride + j];
        }
}
