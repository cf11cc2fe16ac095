#define VECTOR_BYTES 64
#define LOOPS ka_tally_avx512
#define INTRINSIC(name) _mm512_##name
#define LOAD_HALF _mm256_loadu_si256
#include "tensor/compare_template.h"
