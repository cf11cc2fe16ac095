// Correct but unusual attention and rotary embeddings.
#include "helpers.h"

// Visits key tiles last to first in base 2, merging each tile's normalised result by its weight.
void attention_merged_tiles(const float *q, const float *k, const float *v, float *out, int64_t B,
                            int64_t H, int64_t G, int64_t M, int64_t N, int64_t D, float scale,
                            int causal)
{
    enum { TILE = 24 };
    double *tile = alloc_zeroed(D, sizeof(double));
    for (int64_t row = 0; row < B * H * M; row++, q += D, out += D) {
        int64_t base = row / M / (H / G) * N * D;
        int64_t keys = causal ? min64(N, row % M + 1) : N;
        double *merged = alloc_zeroed(D, sizeof(double));
        double top = -INFINITY;
        double total = 0;
        for (int64_t last = keys; last > 0; last -= TILE) {
            int64_t first = max64(0, last - TILE);
            double scores[TILE];
            double next = top;
            for (int64_t j = first; j < last; j++) {
                scores[j - first] = dot_wide(q, k + base + j * D, D) * scale * 1.4426950408889634;
                next = fmax(next, scores[j - first]);
            }
            double kept = total * exp2(top - next);
            total = kept;
            top = next;
            for (int64_t j = first; j < last; j++) {
                float p = exp2f((float)(scores[j - first] - top));
                total += p;
                for (int64_t d = 0; d < D; d++) {
                    tile[d] += (double)p * v[base + j * D + d];
                }
            }
            for (int64_t d = 0; d < D; d++) {
                merged[d] = (merged[d] * kept + tile[d]) / total;
                tile[d] = 0;
            }
        }
        for (int64_t d = 0; d < D; d++) {
            out[d] = (float)merged[d];
        }
        free(merged);
    }
    free(tile);
}

// Rotates each pair with Gauss's three multiplications, positions outermost; works in place.
void rope_three_products(const uint16_t *x, const uint16_t *cos_table, const uint16_t *sin_table,
                         uint16_t *out, int64_t H, int64_t M, int64_t D, int interleaved)
{
    int64_t half = D / 2;
    for (int64_t t = 0; t < M * half; t++) {
        double c = from_f16(cos_table[t]);
        double s = from_f16(sin_table[t]);
        for (int64_t h = 0; h < H; h++) {
            int64_t low = (h * M + t / half) * D + t % half * (interleaved ? 2 : 1);
            int64_t high = low + (interleaved ? 1 : half);
            double re = from_f16(x[low]);
            double im = from_f16(x[high]);
            double shared = c * (re + im);
            out[low] = to_f16((float)(shared - im * (c + s)));
            out[high] = to_f16((float)(shared + re * (s - c)));
        }
    }
}
