/* The search of a source for a function's definition. */
#include "target/callees.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ka_text source = {0}, prototype = {0};
    ka_text_add_bytes(&source, data, size);
    if (!ka_text_defines(ka_text_string(&source), "f", &prototype) && prototype.length)
        abort();
    ka_text_free(&source);
    ka_text_free(&prototype);
    return 0;
}
