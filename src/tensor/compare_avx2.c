#include <immintrin.h>

#define VECTOR_BYTES 32
#define LOOPS ka_tally_avx2
#define SIMD(name) _mm256_##name
#define LOAD_HALF _mm_loadu_si128
/* A comparison that holds is all ones, which is -1. */
#define COUNT_IF(counts, lanes, a, predicate, b)                                                   \
    ((counts) -= (__typeof__(counts))_mm256_cmp_##lanes(a, b, predicate))

#include "tensor/compare_template.h"
