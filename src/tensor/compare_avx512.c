#include <immintrin.h>

#define VECTOR_BYTES 64
#define LOOPS ka_tally_avx512
#define SIMD(name) _mm512_##name
#define LOAD_HALF _mm256_loadu_si256
#define ADD_ONE_ps(counts, mask) _mm512_mask_add_epi32(counts, mask, counts, _mm512_set1_epi32(1))
#define ADD_ONE_pd(counts, mask) _mm512_mask_add_epi64(counts, mask, counts, _mm512_set1_epi64(1))
#define COUNT_IF(counts, lanes, a, predicate, b)                                                   \
    ((counts) = (__typeof__(counts))ADD_ONE_##lanes((__m512i)(counts),                             \
                                                    _mm512_cmp_##lanes##_mask(a, b, predicate)))

#include "tensor/compare_template.h"
