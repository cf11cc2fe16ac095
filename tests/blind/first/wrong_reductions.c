// Reductions and scans with one bug each.
#include "helpers.h"

// Ties between lanes go to the lowest lane: needs N >= 16 and a later maximum in a lower lane.
void argmax_lane_order(const float *x, int64_t *out, int64_t M, int64_t N)
{
    for (int64_t i = 0; i < M; i++, x += N) {
        __m256 top = _mm256_set1_ps(-INFINITY);
        __m256i where = _mm256_setzero_si256();
        int64_t j = 0;
        for (; j + 8 <= N; j += 8) {
            __m256 v = _mm256_loadu_ps(x + j);
            where = _mm256_blendv_epi8(where, _mm256_set1_epi32((int)j),
                                       _mm256_castps_si256(_mm256_cmp_ps(v, top, _CMP_GT_OQ)));
            top = _mm256_max_ps(v, top);
        }
        int32_t starts[8];
        _mm256_storeu_si256((__m256i *)starts, where);
        int64_t best = starts[0];
        for (int l = 1; l < 8 && j > 0; l++) {
            if (x[starts[l] + l] > x[best]) {
                best = starts[l] + l;
            }
        }
        for (; j < N; j++) {
            if (x[j] > x[best]) {
                best = j;
            }
        }
        out[i] = best;
    }
}

// The index gets the low 16 bits of a sort key: needs N > 65536 and a maximum past that column.
void argmax_packed_index(const uint16_t *x, int64_t *out, int64_t M, int64_t N)
{
    for (int64_t i = 0; i < M; i++, x += N) {
        uint32_t best = 0;
        for (int64_t j = 0; j < N; j++) {
            uint32_t rank = (x[j] & 0x8000) ? 0x10000U - x[j] : 0x8000U + x[j];
            uint32_t key = rank << 16 | (uint16_t)~j;
            best = key > best ? key : best;
        }
        out[i] = (uint16_t)~best;
    }
}

// Halves are compared as signed integers: needs N >= 32 and a maximum whose lane is all negative.
void max_half_as_integer(const uint16_t *x, uint16_t *out, int64_t M, int64_t N)
{
    for (int64_t i = 0; i < M; i++, x += N) {
        float top = -INFINITY;
        int64_t j = 0;
        if (N >= 16) {
            __m256i acc = _mm256_loadu_si256((const __m256i *)x);
            for (j = 16; j + 16 <= N; j += 16) {
                acc = _mm256_max_epi16(acc, _mm256_loadu_si256((const __m256i *)(x + j)));
            }
            top = lane_max(_mm256_max_ps(_mm256_cvtph_ps(_mm256_castsi256_si128(acc)),
                                         _mm256_cvtph_ps(_mm256_extracti128_si256(acc, 1))));
        }
        for (; j < N; j++) {
            top = fmaxf(top, from_f16(x[j]));
        }
        out[i] = to_f16(top);
    }
}

// A block's total is read from x after its scan is stored: needs in-place and several blocks.
void cumsum_reread_block(const float *x, float *out, int64_t M, int64_t N)
{
    enum { BLOCK = 2048 };
    for (int64_t i = 0; i < M; i++, x += N, out += N) {
        double carry = 0;
        for (int64_t first = 0; first < N; first += BLOCK) {
            int64_t last = min64(N, first + BLOCK);
            float local = 0;
            for (int64_t j = first; j < last; j++) {
                local += x[j];
                out[j] = (float)(carry + local);
            }
            for (int64_t j = first; j < last; j++) {
                carry += x[j];
            }
        }
    }
}

// The tail's start ignores the peeled head: needs N >= 256 and a, b equally off 32-byte alignment.
void dot_peeled_tail(const double *a, const double *b, double *out, int64_t N)
{
    enum { WORTH_PEELING = 256 };
    double sum = 0;
    int64_t i = 0;
    if (N >= WORTH_PEELING && (((uintptr_t)a ^ (uintptr_t)b) & 31) == 0) {
        for (; (uintptr_t)(a + i) & 31; i++) {
            sum += a[i] * b[i];
        }
    }
    __m256d acc = _mm256_setzero_pd();
    for (; i + 4 <= N; i += 4) {
        acc = _mm256_fmadd_pd(_mm256_loadu_pd(a + i), _mm256_loadu_pd(b + i), acc);
    }
    for (i = N - N % 4; i < N; i++) {
        sum += a[i] * b[i];
    }
    out[0] = sum + ((acc[0] + acc[1]) + (acc[2] + acc[3]));
}
