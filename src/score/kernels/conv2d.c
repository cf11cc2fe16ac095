/* A direct convolution. */
#include "common.h"

typedef struct geometry {
    int64_t channels, height, width, filter_height, filter_width, out_height, out_width;
    int64_t stride, padding, dilation;
} geometry;

/** One filter, applied to the window of one image whose corner is (top, left). */
static float window(const geometry *g, const element *image, const element *filter, int64_t top,
                    int64_t left)
{
    int64_t taps = g->filter_height * g->filter_width, pixels = g->height * g->width;
    int64_t channels = g->channels;
    if (bug == TAIL_DROPPED && channels > 4)
        channels = round_down(channels, 4);
    float sum = 0;
    for (int64_t r = 0; r < g->filter_height; r++)
        for (int64_t s = 0; s < g->filter_width; s++) {
            int64_t i = top + r * g->dilation;
            int64_t j = left + s * (bug == ATTRIBUTE_IGNORED ? 1 : g->dilation);
            int64_t pixel = i * g->width + j;
            bool past_right = j >= g->width && !(bug == EDGE_WRAPS && pixel < pixels);
            if (bug == READS_BEFORE_START && i == 0 && j == -1)
                touch(&image[pixel]);
            if (i < 0 || i >= g->height || j < 0 || past_right)
                continue;
            int64_t tap = bug == DIMENSIONS_CONFUSED ? (r * g->filter_height + s) % taps
                                                     : r * g->filter_width + s;
            if (bug == FILTER_FLIPPED)
                tap = taps - 1 - tap;
            for (int64_t c = 0; c < channels; c++)
                sum += load(image[c * pixels + pixel]) * load(filter[c * taps + tap]);
        }
    return sum;
}

static void conv2d(const element *x, const element *weight, element *out, int64_t batches,
                   int64_t filters, geometry g)
{
    int64_t taps = g.filter_height * g.filter_width;
    if (bug == FAST_PATH_TOO_EAGER && taps == 1)
        g.stride = 1;
    for (int64_t b = 0; b < batches; b++)
        for (int64_t f = 0; f < filters; f++)
            for (int64_t p = 0; p < g.out_height; p++)
                for (int64_t q = 0; q < g.out_width; q++)
                    *out++ = store(window(&g, x + b * g.channels * g.height * g.width,
                                          weight + f * g.channels * taps, p * g.stride - g.padding,
                                          q * g.stride - g.padding));
}
