/* A unit is a tile of filters by output pixels: the weights times the patches under those pixels.
 */
#include "ops/product/conv2d.h"
#include "ops/laws/laws.h"

#include "ops/gauge.h"

#include <math.h>

enum { TILE = 64, PANEL_DEPTH = 128 };

static const ka_attr attrs[] = {
    {"stride", KA_ATTR_INTEGER, 1, .values = {2, 2, 3, 4}, .value_count = 4},
    {"padding", KA_ATTR_INTEGER, 0, .values = {1, 1, 2, 3}, .value_count = 4},
    {"dilation", KA_ATTR_INTEGER, 1, .values = {2, 2, 3}, .value_count = 3},
    {0},
};

static bool derive(ka_task *task)
{
    const double most = 1 << 20;
    for (int i = STRIDE; i <= DILATION; i++)
        if (!(task->attrs[i] >= (i != PADDING) && task->attrs[i] <= most))
            return false;
    for (int axis = 0; axis < 2; axis++) {
        double taps = (double)task->dims[DIM_R + axis], size = (double)task->dims[DIM_H + axis];
        double room = size + 2 * task->attrs[PADDING] - task->attrs[DILATION] * (taps - 1) - 1;
        if (taps < 1 || room < 0 || room > 0x1p48)
            return false;
        task->dims[DIM_P + axis] = (int64_t)room / (int64_t)task->attrs[STRIDE] + 1;
    }
    return true;
}

static int64_t depth_of(const ka_task *task)
{
    return task->dims[DIM_C] * task->dims[DIM_R] * task->dims[DIM_S];
}

static int64_t pixels_of(const ka_task *task)
{
    return task->dims[DIM_P] * task->dims[DIM_Q];
}

typedef struct tile {
    ka_eval *eval;
    int64_t batch, first_pixel, pixels;
    int64_t top[TILE], left[TILE]; /**< of each pixel's patch */
    int64_t filter;                /**< the one being emitted */
    double loudest;                /**< the image's largest magnitude; negative until needed */
    double *terms;
} tile;

/* Copies taps [first, first + count) of some pixels' patches to to[tap*pitch + pixel]. */
static void gather(const tile *t, int64_t pixel, int64_t pixels, int64_t first, int64_t count,
                   double *to, int64_t pitch)
{
    const ka_task *task = t->eval->task;
    const int64_t *dims = task->dims;
    int64_t height = dims[DIM_H], width = dims[DIM_W], dilation = (int64_t)task->attrs[DILATION];
    const ka_tensor *image = &task->tensors[X];
    const float *floats = image->dtype == KA_F32 ? image->data : NULL;
    const double *doubles = image->dtype == KA_F64 ? image->data : NULL;
    int64_t plane = t->batch * dims[DIM_C] + first / (dims[DIM_R] * dims[DIM_S]);
    int64_t r = first / dims[DIM_S] % dims[DIM_R], s = first % dims[DIM_S];
    for (int64_t tap = 0; tap < count; tap++, to += pitch) {
        for (int64_t i = 0; i < pixels; i++) {
            int64_t y = t->top[pixel + i] + r * dilation, x = t->left[pixel + i] + s * dilation;
            int64_t at = (plane * height + y) * width + x;
            bool inside = y >= 0 && y < height && x >= 0 && x < width;
            to[i] = !inside   ? 0
                    : floats  ? floats[at]
                    : doubles ? doubles[at]
                              : ka_tensor_get(image, at);
        }
        s = s + 1 < dims[DIM_S] ? s + 1 : 0;
        r = s > 0 ? r : r + 1 < dims[DIM_R] ? r + 1 : 0;
        plane += r == 0 && s == 0;
    }
}

static double loudest_in_image(const tile *t)
{
    const ka_tensor *x = &t->eval->task->tensors[X];
    int64_t count = x->count / x->shape[0];
    ka_memo *memo = ka_eval_memo(t->eval);
    if (memo->known && memo->key == t->batch)
        return memo->value;
    double run[512], loudest = 0;
    for (int64_t first = 0; first < count; first += KA_COUNT(run)) {
        int64_t n = ka_min(KA_COUNT(run), count - first);
        ka_eval_read(t->eval, x, t->batch * count + first, n, run);
        loudest = fmax(loudest, t->eval->rows->max(run, n));
        t->eval->rows->affine(run, -1, 0, run, n);
        loudest = fmax(loudest, t->eval->rows->max(run, n));
    }
    *memo = (ka_memo){true, t->batch, loudest};
    return loudest;
}

/* Over the filter w and the image x:
 *
 *     g = R(t) + c*(norm(w) + |sum w|)*max |x|       c = 8*sqrt(16 + C), or 8 for a 1x1 filter
 *
 * c pays for Winograd's F(4x4, 3x3), which sums over channels terms some 30 times larger than the
 * definition's.
 *
 * Winograd and FFT convolutions mix each pixel with others that its filter never meets, so part of
 * their error follows the image's largest value and not the terms. */
static double whole_gauge(void *context, int64_t pixel)
{
    tile *t = context;
    ka_eval *eval = t->eval;
    int64_t depth = depth_of(eval->task);
    if (!t->terms) {
        t->terms = ka_eval_room(eval, 2 * depth);
        t->loudest = loudest_in_image(t);
    }
    double *weights = t->terms + depth;
    ka_eval_read(eval, &eval->task->tensors[WEIGHT], t->filter * depth, depth, weights);
    gather(t, pixel, 1, 0, depth, t->terms, 1);
    eval->rows->multiply(t->terms, weights, t->terms, depth);
    double gain =
        sqrt(eval->rows->dot(weights, weights, depth)) + fabs(eval->rows->sum(weights, depth));
    return ka_gauge_sum(eval, t->terms, depth) + ka_conv_mixing(eval->task) * gain * t->loudest;
}

static ka_panel multiply(const tile *t, int64_t first_filter, int64_t filters)
{
    ka_eval *eval = t->eval;
    int64_t depth = depth_of(eval->task), step = ka_min(depth, PANEL_DEPTH);
    int64_t height = ka_round_up(filters, KA_PANEL_ROWS);
    int64_t pitch = ka_round_up(t->pixels, KA_PANEL_COLUMNS);
    double *weights = ka_eval_filled(eval, height * step, 0);
    double *patches = ka_eval_filled(eval, step * pitch, 0);
    ka_panel panel = {weights, patches, step, 1, height, pitch};
    panel.sums = ka_eval_filled(eval, height * pitch, 0);
    panel.squares = ka_eval_filled(eval, height * pitch, 0);
    for (int64_t first = 0; first < depth; first += step) {
        panel.depth = ka_min(step, depth - first);
        for (int64_t f = 0; f < filters; f++)
            ka_eval_read(eval, &eval->task->tensors[WEIGHT], (first_filter + f) * depth + first,
                         panel.depth, weights + f * step);
        gather(t, 0, t->pixels, first, panel.depth, patches, pitch);
        eval->rows->panel(&panel);
    }
    return panel;
}

static void reference(ka_eval *eval, int64_t unit)
{
    const ka_task *task = eval->task;
    int64_t all_filters = task->dims[DIM_F], all_pixels = pixels_of(task);
    int64_t across = ka_ceil_div(all_pixels, TILE), down = ka_ceil_div(all_filters, TILE);
    tile t = {.eval = eval, .batch = unit / across / down, .first_pixel = unit % across * TILE};
    t.pixels = ka_min(TILE, all_pixels - t.first_pixel);
    for (int64_t i = 0; i < t.pixels; i++) {
        t.top[i] = ka_conv_source(task, (t.first_pixel + i) / task->dims[DIM_Q], 0);
        t.left[i] = ka_conv_source(task, (t.first_pixel + i) % task->dims[DIM_Q], 0);
    }
    int64_t first_filter = unit / across % down * TILE;
    int64_t filters = ka_min(TILE, all_filters - first_filter);
    ka_panel panel = multiply(&t, first_filter, filters);

    double root = sqrt((double)depth_of(task)), g[TILE], d[TILE];
    for (int64_t f = 0; f < filters; f++) {
        const double *sums = panel.sums + f * panel.columns;
        const double *squares = panel.squares + f * panel.columns;
        for (int64_t i = 0; i < t.pixels; i++) {
            d[i] = fabs(sums[i]) + sqrt(squares[i]);
            g[i] = eval->exact ? KA_CONV_PROBE_SLACK / (4 * eval->arithmetic.u) : root * d[i];
        }
        t.filter = first_filter + f;
        ka_eval_emit(eval, OUT, (t.batch * all_filters + t.filter) * all_pixels + t.first_pixel,
                     t.pixels,
                     &(ka_expected){sums, g, .d = d, .refine = eval->exact ? NULL : whole_gauge,
                                    .context = &t});
    }
}

static int64_t units(const ka_task *task)
{
    return task->dims[DIM_B] * ka_ceil_div(task->dims[DIM_F], TILE) *
           ka_ceil_div(pixels_of(task), TILE);
}

static double flops(const ka_task *task)
{
    return 2 * (double)task->tensors[OUT].count * (double)depth_of(task);
}

static unsigned separable(const ka_task *task)
{
    (void)task;
    return 1U << DIM_B | 1U << DIM_F;
}

const ka_op ka_op_conv2d = {
    .name = "conv2d",
    .summary = "cross-correlation with zero padding, as PyTorch; P and Q follow from the rest",
    .signature = "x[B,C,H,W] weight[F,C,R,S] -> out[B,F,P,Q]",
    .attrs = attrs,
    .dim_rules = (const ka_dim_rule[]){{"B", .typical = 2},
                                       {"R", .typical = 3, .most = 11},
                                       {"S", .typical = 3, .most = 11, .twin = "R"},
                                       {"W", .twin = "H"},
                                       {"P", .derived = true},
                                       {"Q", .derived = true},
                                       {0}},
    .traits = KA_OP_SUMS | KA_OP_PRODUCTS,
    .long_dim = "B",
    .derive = derive,
    .separable = separable,
    .units = units,
    .reference = reference,
    .flops = flops,
    .laws = ka_conv2d_laws,
};
