// Softmaxes and losses with one bug each.
#include "helpers.h"

// Zeros from the masked load join the maximum: needs N % 8 and a whole row below about -100.
void softmax_masked_zero_max(const float *x, float *out, int64_t M, int64_t N)
{
    for (int64_t i = 0; i < M; i++, x += N, out += N) {
        __m256 top = _mm256_set1_ps(-INFINITY);
        for (int64_t j = 0; j < N; j += 8) {
            top = _mm256_max_ps(top, _mm256_maskload_ps(x + j, first_lanes(N - j)));
        }
        top = _mm256_set1_ps(lane_max(top));
        double sum = 0;
        for (int64_t j = 0; j < N; j += 8) {
            __m256i mask = first_lanes(N - j);
            __m256 e = exp8(_mm256_sub_ps(_mm256_maskload_ps(x + j, mask), top));
            _mm256_maskstore_ps(out + j, mask, e);
            sum += lane_sum(_mm256_and_ps(e, _mm256_castsi256_ps(mask)));
        }
        for (int64_t j = 0; j < N; j++) {
            out[j] = (float)(out[j] / sum);
        }
    }
}

// The last of four running maxima is dropped: needs a spike of 89 and its place at 24..31 mod 32.
void log_softmax_lost_accumulator(const float *x, float *out, int64_t M, int64_t N)
{
    for (int64_t i = 0; i < M; i++, x += N, out += N) {
        __m256 first = _mm256_set1_ps(-3.4e38f);
        __m256 top[4] = {first, first, first, first};
        int64_t j = 0;
        for (; j + 32 <= N; j += 32) {
            for (int64_t u = 0; u < 4; u++) {
                top[u] = _mm256_max_ps(top[u], _mm256_loadu_ps(x + j + 8 * u));
            }
        }
        __m256 merged = _mm256_max_ps(_mm256_max_ps(top[0], top[1]), _mm256_max_ps(top[2], top[1]));
        float shift = fmaxf(lane_max(merged), row_max(x + j, N - j));
        double sum = 0;
        for (j = 0; j < N; j++) {
            sum += expf(x[j] - shift);
        }
        double offset = log(sum);
        for (j = 0; j < N; j++) {
            out[j] = (float)((double)x[j] - shift - offset);
        }
    }
}

static float row_loss(const float *x, int64_t n, int64_t target)
{
    float top = row_max(x, n);
    return (float)(log(sum_exp(x, n, top)) + ((double)top - x[target]));
}

// Eight-row groups take only negative targets as ignored: needs M >= 8 and a real class ignored.
void cross_entropy_sign_mask(const float *x, const int64_t *target, float *out, int64_t M,
                             int64_t N, int64_t ignore_index)
{
    int64_t i = 0;
    for (; i + 8 <= M; i += 8) {
        int ignored = _mm256_movemask_pd(
            _mm256_castsi256_pd(_mm256_loadu_si256((const __m256i *)(target + i))));
        ignored |= _mm256_movemask_pd(
                       _mm256_castsi256_pd(_mm256_loadu_si256((const __m256i *)(target + i + 4))))
                   << 4;
        for (int r = 0; r < 8; r++) {
            out[i + r] = (ignored >> r & 1) ? 0 : row_loss(x + (i + r) * N, N, target[i + r]);
        }
    }
    for (; i < M; i++) {
        out[i] = target[i] == ignore_index ? 0 : row_loss(x + i * N, N, target[i]);
    }
}

// The target's logit is not rebased: needs several chunks and a new maximum after the target's.
void cross_entropy_chunked_target(const double *x, const int64_t *target, double *out, int64_t M,
                                  int64_t N)
{
    enum { CHUNK = 8192 };
    for (int64_t i = 0; i < M; i++, x += N) {
        double top = -1.7e308;
        double sum = 0;
        double picked = 0;
        for (int64_t first = 0; first < N; first += CHUNK) {
            int64_t last = min64(N, first + CHUNK);
            double next = top;
            for (int64_t j = first; j < last; j++) {
                next = fmax(next, x[j]);
            }
            sum *= exp(top - next);
            top = next;
            for (int64_t j = first; j < last; j++) {
                sum += exp(x[j] - top);
            }
            if (target[i] >= first && target[i] < last) {
                picked = x[target[i]] - top;
            }
        }
        out[i] = log(sum) - picked;
    }
}
