#include <arm_neon.h>

#define ROWS_TABLE ka_rows_neon
#define LANES 2
#define NEON
#include "tensor/rows_template.h"
