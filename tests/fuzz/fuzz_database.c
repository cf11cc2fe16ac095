/* compile_commands.json, from its bytes to each file's flags. */
#include "target/database.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* An at sign would have files of this machine read. */
    if (!size || memchr(data, '@', size) || memmem(data, size, "\\u", 2))
        return 0;
    ka_database database = {0};
    ka_error error = {0};
    ka_code code = ka_database_parse(&database, (const char *)data, size, NULL, &error);
    if (code != KA_OK && !error.message[0])
        abort();
    for (int i = 0; code == KA_OK && i < database.files.count; i++) {
        ka_strings compiler = {0}, flags = {0};
        if (ka_database_read(&database, i, &compiler, &flags, NULL) == KA_OK && !compiler.count)
            abort();
        if (ka_database_find(&database, database.files.items[i], KA_C) < 0)
            abort();
        ka_strings_free(&compiler);
        ka_strings_free(&flags);
    }
    if (code == KA_OK)
        ka_database_find(&database, "/src/k.h", KA_CXX);
    ka_database_close(&database);
    return 0;
}
