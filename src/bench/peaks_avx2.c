#include <immintrin.h>

#define PEAK_LOOPS ka_peak_loops_avx2
#define VECTOR_BYTES 32
#define MULTIPLY_ADD _mm256_fmadd_ps
#include "bench/peaks_template.h"
