/* A line for `kassay serve`, from its bytes to a kernel's command. */
#include "bench/bench.h"
#include "validate/order.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ka_settings defaults = {ka_bench_option_groups};
    ka_settings_add(&defaults, "problem", "p.py", NULL);
    ka_settings_add(&defaults, "set", "N=8", NULL);
    ka_grading_order order = {0};
    ka_error error = {0};
    ka_code code = ka_grading_order_read(&order, (const char *)data, size, &defaults, &error);
    if (code == KA_OK ? !order.entry.name || (order.code && strchr(order.filename, '/'))
                      : !error.message[0])
        abort();
    ka_strings words = {0};
    ka_entry_add_words(&order.entry, ka_bench_option_groups, &words);
    ka_strings_free(&words);
    ka_grading_order_free(&order);
    ka_settings_free(&defaults);
    return 0;
}
