/* For kernels whose errors are known. */
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* The rounded value, moved so many ULPs from zero. */
float stepped(double value, uint32_t steps)
{
    float y = (float)value;
    uint32_t bits;
    memcpy(&bits, &y, sizeof bits);
    bits += isnormal(y) && fabsf(y) < 1e38F ? steps : 0;
    memcpy(&y, &bits, sizeof y);
    return y;
}
