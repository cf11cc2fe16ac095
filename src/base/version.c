#include "kassay.h"

const char *ka_version(void)
{
    return KA_VERSION;
}
