#include <immintrin.h>

#define PEAK_LOOPS ka_peak_loops_avx512
#define VECTOR_BYTES 64
#define MULTIPLY_ADD _mm512_fmadd_ps
#include "bench/peaks_template.h"
