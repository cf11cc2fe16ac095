#define NARROW_TABLE ka_narrow_neon
#include "tensor/narrow_template.h"
