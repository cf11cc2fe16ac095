#include <features.h>

#define ROWS_TABLE ka_rows_avx2
#define LANES 4
#if __GLIBC__ * 100 + __GLIBC_MINOR__ >= 235
#define VECTOR_MATHS(name) _ZGVdN4v_##name
#endif
#include "tensor/rows_template.h"
