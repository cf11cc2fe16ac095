#include <features.h>

#define ROWS_TABLE ka_rows_avx512
#define LANES 8
#if __GLIBC__ * 100 + __GLIBC_MINOR__ >= 235
#define VECTOR_MATHS(name) _ZGVeN8v_##name
#endif
#include "tensor/rows_template.h"
