#define VECTOR_BYTES 32
#define LOOPS ka_tally_avx2
#define INTRINSIC(name) _mm256_##name
#define LOAD_HALF _mm_loadu_si128
#include "tensor/compare_template.h"
