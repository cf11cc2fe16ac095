/* Right kernels for AVX2 and FMA, with a different way of finishing the tail in each. */
#include <immintrin.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

static __m256 splat(float value)
{
    return _mm256_set1_ps(value);
}

static __m256i first_lanes(long count)
{
    __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count < 8 ? (int)count : 8), lanes);
}

static float add_lanes(__m256 v)
{
    __m128 half = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

static __m256 power_of_two(__m256i n)
{
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_add_epi32(n, _mm256_set1_epi32(127)), 23));
}

/* Scaling in two steps reaches both the subnormals and infinity. */
static __m256 exp8(__m256 x)
{
    static const float taylor[] = {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
    x = _mm256_min_ps(splat(89), _mm256_max_ps(splat(-105), x));
    __m256 n = _mm256_round_ps(x * splat(1.44269504F), _MM_FROUND_TO_NEAREST_INT);
    __m256 r = _mm256_fnmadd_ps(n, splat(0.693359375F), x), p = splat(1.0F / 5040);
    r = _mm256_fmadd_ps(n, splat(2.12194440e-4F), r);
    for (int i = 0; i < 7; i++)
        p = _mm256_fmadd_ps(p, r, splat(taylor[i]));
    __m256i whole = _mm256_cvtps_epi32(n), half = _mm256_srai_epi32(whole, 1);
    return p * power_of_two(half) * power_of_two(_mm256_sub_epi32(whole, half));
}

/* The tail goes through a buffer on the stack. */
void exp_polynomial(const float *x, float *out, long n)
{
    long i = 0;
    for (; i + 8 <= n; i += 8)
        _mm256_storeu_ps(out + i, exp8(_mm256_loadu_ps(x + i)));
    float rest[8] = {0};
    memcpy(rest, x + i, (n - i) * sizeof *x);
    _mm256_storeu_ps(rest, exp8(_mm256_loadu_ps(rest)));
    memcpy(out + i, rest, (n - i) * sizeof *x);
}

/* The tail is scalar, and so rounds differently from the body. */
void softmax_scalar_tail(const float *x, float *out, long rows, long n)
{
    long body = n / 8 * 8;
    for (long i = 0; i < rows; i++, x += n, out += n) {
        float max = -INFINITY;
        for (long j = 0; j < n; j++)
            max = x[j] > max ? x[j] : max;
        __m256 sums = _mm256_setzero_ps();
        for (long j = 0; j < body; j += 8) {
            __m256 e = exp8(_mm256_loadu_ps(x + j) - splat(max));
            _mm256_storeu_ps(out + j, e);
            sums += e;
        }
        float sum = add_lanes(sums);
        for (long j = body; j < n; j++)
            sum += out[j] = expf(x[j] - max);
        for (long j = 0; j < n; j++)
            out[j] *= 1 / sum;
    }
}

/* Masked loads and stores, with subnormals flushed for the length of the call. */
void swiglu_flushing(const float *a, const float *b, float *out, long n)
{
    unsigned mode = _mm_getcsr();
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    for (long i = 0; i < n; i += 8) {
        __m256i mask = first_lanes(n - i);
        __m256 gate = _mm256_maskload_ps(a + i, mask);
        __m256 product = gate / (splat(1) + exp8(-gate)) * _mm256_maskload_ps(b + i, mask);
        _mm256_maskstore_ps(out + i, mask, product);
    }
    _mm_setcsr(mode);
}

/* The 12-bit estimate of the root, refined by one Newton step. */
void rmsnorm_newton(const float *x, const float *weight, float *out, long rows, long n, float eps)
{
    for (long i = 0; i < rows; i++, x += n, out += n) {
        __m256 squares = _mm256_setzero_ps();
        for (long j = 0; j < n; j += 8) {
            __m256 v = _mm256_maskload_ps(x + j, first_lanes(n - j));
            squares = _mm256_fmadd_ps(v, v, squares);
        }
        float mean = add_lanes(squares) / (float)n + eps, r = _mm_rsqrt_ss(_mm_set_ss(mean))[0];
        r *= 1.5F - 0.5F * mean * r * r;
        for (long j = 0; j < n; j++)
            out[j] = x[j] * r * weight[j];
    }
}

/* Peels elements until `a` is aligned, so the order of the sum depends on the address. */
float dot_peeled(const float *a, const float *b, long n)
{
    float sum = 0;
    long i = 0;
    for (; i < n && (uintptr_t)(a + i) % 32; i++)
        sum += a[i] * b[i];
    __m256 sums[4] = {0};
    for (; i + 32 <= n; i += 32)
        for (int u = 0; u < 4; u++)
            sums[u] += _mm256_load_ps(a + i + 8 * u) * _mm256_loadu_ps(b + i + 8 * u);
    for (; i < n; i++)
        sum += a[i] * b[i];
    return sum + add_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/* For callers who promise 32-byte alignment and whole vectors. */
void add_streaming(const float *a, const float *b, float *out, long n)
{
    for (long i = 0; i < n; i += 8)
        _mm256_stream_ps(out + i, _mm256_load_ps(a + i) + _mm256_load_ps(b + i));
    _mm_sfence();
}

/* For callers who leave 28 readable bytes after the input. */
void relu_overreading(const float *x, float *out, long n)
{
    for (long i = 0; i < n; i += 8)
        _mm256_maskstore_ps(out + i, first_lanes(n - i),
                            _mm256_max_ps(splat(0), _mm256_loadu_ps(x + i)));
}

/* The last vector overlaps the one before, which a maximum does not mind. */
float max_overlapping(const float *x, long n)
{
    float lanes[8], best = x[0];
    if (n >= 8) {
        __m256 v = _mm256_loadu_ps(x + n - 8);
        for (long j = 0; j + 8 <= n; j += 8)
            v = _mm256_max_ps(v, _mm256_loadu_ps(x + j));
        _mm256_storeu_ps(lanes, v);
        x = lanes;
        n = 8;
    }
    for (long j = 0; j < n; j++)
        best = x[j] > best ? x[j] : best;
    return best;
}

/* A 4 x 8 register tile. Rows past the end repeat the last one, and are not stored. */
void matmul_register_tile(const float *a, long lda, const float *b, long ldb, float *c, long ldc,
                          long m, long n, long k)
{
    for (long i = 0; i < m; i += 4)
        for (long j = 0; j < n; j += 8) {
            __m256i mask = first_lanes(n - j);
            __m256 tile[4] = {0};
            for (long p = 0; p < k; p++) {
                __m256 row = _mm256_maskload_ps(b + p * ldb + j, mask);
                for (int r = 0; r < 4; r++)
                    tile[r] += splat(a[(i + r < m ? i + r : m - 1) * lda + p]) * row;
            }
            for (int r = 0; r < 4 && i + r < m; r++)
                _mm256_maskstore_ps(c + (i + r) * ldc + j, mask, tile[r]);
        }
}

/* Widens to 16 bits and multiplies two rows of b at a time, which cannot saturate. */
void qmatmul_pairs(const int8_t *a, const int8_t *b, int32_t *c, long m, long n, long k)
{
    for (long i = 0; i < m; i++, a += k, c += n)
        for (long j = 0; j < n; j += 8) {
            size_t width = n - j < 8 ? n - j : 8;
            __m256i sums = _mm256_setzero_si256();
            for (long p = 0; p < k; p += 2) {
                __m128i low = _mm_setzero_si128(), high = low;
                memcpy(&low, b + p * n + j, width);
                if (p + 1 < k)
                    memcpy(&high, b + (p + 1) * n + j, width);
                __m128i left =
                    _mm_unpacklo_epi8(_mm_set1_epi8(a[p]), _mm_set1_epi8(a[p + 1 < k ? p + 1 : p]));
                __m256i right = _mm256_cvtepi8_epi16(_mm_unpacklo_epi8(low, high));
                sums = _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_cvtepi8_epi16(left), right));
            }
            _mm256_maskstore_epi32(c + j, first_lanes(n - j), sums);
        }
}
