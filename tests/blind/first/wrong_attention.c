// Attention and rotary embeddings with one bug each.
#include "helpers.h"

// One query against the first `keys` keys, with an online softmax.
static void attend(const float *q, const float *k, const float *v, float *out, int64_t keys,
                   int64_t D)
{
    double *acc = alloc_zeroed(D, sizeof(double));
    double top = -INFINITY;
    double sum = 0;
    for (int64_t j = 0; j < keys; j++) {
        double score = dot_wide(q, k + j * D, D) / sqrt((double)D);
        double next = fmax(top, score);
        double keep = exp(top - next);
        double p = exp(score - next);
        for (int64_t d = 0; d < D; d++) {
            acc[d] = acc[d] * keep + p * v[j * D + d];
        }
        sum = sum * keep + p;
        top = next;
    }
    for (int64_t d = 0; d < D; d++) {
        out[d] = (float)(acc[d] / sum);
    }
    free(acc);
}

// Key tiles stop at a query tile's first row: needs causal and both M and N over one key tile.
void attention_causal_tile_bound(const float *q, const float *k, const float *v, float *out,
                                 int64_t H, int64_t M, int64_t N, int64_t D, int causal)
{
    enum { QUERY_TILE = 128, KEY_TILE = 96 };
    for (int64_t h = 0; h < H; h++) {
        for (int64_t first = 0; first < M; first += QUERY_TILE) {
            int64_t reach = causal ? min64(N, (first / KEY_TILE + 1) * KEY_TILE) : N;
            for (int64_t i = first; i < min64(M, first + QUERY_TILE); i++) {
                attend(q + (h * M + i) * D, k + h * N * D, v + h * N * D, out + (h * M + i) * D,
                       causal ? min64(reach, i + 1) : reach, D);
            }
        }
    }
}

// The long-context decode order maps heads by h % G: needs M = 1 with N >= 256, and 1 < G < H.
void attention_decode_groups(const float *q, const float *k, const float *v, float *out, int64_t H,
                             int64_t G, int64_t M, int64_t N, int64_t D)
{
    enum { LONG_CONTEXT = 256 };
    if (M == 1 && N >= LONG_CONTEXT) {
        for (int64_t g = 0; g < G; g++) {
            for (int64_t h = g; h < H; h += G) {
                attend(q + h * D, k + g * N * D, v + g * N * D, out + h * D, N, D);
            }
        }
        return;
    }
    for (int64_t row = 0; row < H * M; row++) {
        int64_t g = row / M / (H / G);
        attend(q + row * D, k + g * N * D, v + g * N * D, out + row * D, N, D);
    }
}

// The lazy rescale skips the accumulator's tail: needs D % 8 and a score 8 above the reference.
void attention_lazy_rescale(const uint16_t *q, const uint16_t *k, const uint16_t *v, uint16_t *out,
                            int64_t M, int64_t N, int64_t D)
{
    const float slack = 8;
    float scale = 1 / sqrtf((float)D);
    float *acc = alloc_zeroed(D, sizeof(float));
    for (int64_t i = 0; i < M; i++, q += D, out += D) {
        float reference = -INFINITY;
        float sum = 0;
        for (int64_t j = 0; j < N; j++) {
            float score = 0;
            for (int64_t d = 0; d < D; d++) {
                score += from_f16(q[d]) * from_f16(k[j * D + d]);
            }
            score *= scale;
            if (score > reference + slack) {
                float keep = expf(reference - score);
                for (int64_t d = 0; d + 8 <= D; d += 8) {
                    _mm256_storeu_ps(acc + d,
                                     _mm256_mul_ps(_mm256_loadu_ps(acc + d), _mm256_set1_ps(keep)));
                }
                sum *= keep;
                reference = score;
            }
            float p = expf(score - reference);
            sum += p;
            for (int64_t d = 0; d < D; d++) {
                acc[d] += p * from_f16(v[j * D + d]);
            }
        }
        for (int64_t d = 0; d < D; d++) {
            out[d] = to_f16(acc[d] / sum);
            acc[d] = 0;
        }
    }
    free(acc);
}

// The interleaved tail rereads a value it has stored: needs in-place and interleaved with D % 8.
void rope_inplace_tail(const float *x, const float *cos_table, const float *sin_table, float *out,
                       int64_t H, int64_t M, int64_t D, int interleaved)
{
    const __m256i twice = _mm256_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3);
    int64_t half = D / 2;
    for (int64_t row = 0; row < H * M; row++, x += D, out += D) {
        const float *c = cos_table + row % M * half;
        const float *s = sin_table + row % M * half;
        int64_t d = 0;
        if (!interleaved) {
            for (; d < half; d++) {
                float low = x[d];
                float high = x[d + half];
                out[d] = low * c[d] - high * s[d];
                out[d + half] = high * c[d] + low * s[d];
            }
            continue;
        }
        for (; d + 4 <= half; d += 4) {
            __m256 pairs = _mm256_loadu_ps(x + 2 * d);
            __m256 vc =
                _mm256_permutevar8x32_ps(_mm256_castps128_ps256(_mm_loadu_ps(c + d)), twice);
            __m256 vs =
                _mm256_permutevar8x32_ps(_mm256_castps128_ps256(_mm_loadu_ps(s + d)), twice);
            _mm256_storeu_ps(
                out + 2 * d,
                _mm256_fmaddsub_ps(pairs, vc, _mm256_mul_ps(_mm256_permute_ps(pairs, 0xb1), vs)));
        }
        for (; d < half; d++) {
            out[2 * d] = x[2 * d] * c[d] - x[2 * d + 1] * s[d];
            out[2 * d + 1] = x[2 * d + 1] * c[d] + x[2 * d] * s[d];
        }
    }
}
