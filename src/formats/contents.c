#include "formats/contents.h"

#include <stdlib.h>
#include <string.h>

ka_code ka_tensor_file_add(ka_tensor_file *file, const char *name, size_t name_length,
                           ka_saved_tensor **tensor, ka_error *error)
{
    if (file->count == KA_MAX_FILE_TENSORS)
        return ka_fail(error, KA_INVALID, "holds more than the limit of %d tensors",
                       KA_MAX_FILE_TENSORS);
    if (name && memchr(name, '\0', name_length))
        return ka_fail(error, KA_INVALID, "the name of tensor %d holds a NUL", file->count + 1);
    /* The list doubles whenever its length is a power of two. */
    if ((file->count & (file->count - 1)) == 0) {
        ka_saved_tensor *grown = realloc(file->tensors, ka_max(1, 2 * file->count) * sizeof *grown);
        if (!grown)
            return ka_fail_memory(error);
        file->tensors = grown;
    }
    *tensor = &file->tensors[file->count++];
    **tensor = (ka_saved_tensor){.name = name ? strndup(name, name_length) : NULL};
    return name && !(*tensor)->name ? ka_fail_memory(error) : KA_OK;
}

ka_code ka_saved_tensor_give_up(ka_saved_tensor *tensor, int64_t bytes, const ka_error *why,
                                ka_error *error)
{
    tensor->array = (ka_array){KA_U8, 1, {bytes}, {1}};
    tensor->unreadable = strdup(why->message);
    return tensor->unreadable ? KA_OK : ka_fail_memory(error);
}
