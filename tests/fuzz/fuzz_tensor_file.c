/* Every reader of tensor files. The first byte picks the file's name and the options. Whatever is
 * read must be identical to itself, and is then diagnosed against itself backwards. */
#include "compare/arrays.h"
#include "formats/tensor_file.h"

#include <stdlib.h>

static void use(const ka_array *array)
{
    ka_compare_request request = {.tolerance.equal_nan = true};
    ka_judgement judgement;
    ka_judge_arrays(array, array, &request, NULL, &judgement, NULL);
    if (judgement.comparison.status != KA_CLOSE_IDENTICAL)
        abort();
    /* A packed array has no strides to turn round. */
    if (!array->rank || !ka_array_count(array) || ka_dtype_is_packed(array->dtype))
        return;
    ka_array backwards = *array;
    backwards.data = (const char *)array->data + (array->shape[0] - 1) * array->stride_bytes[0];
    backwards.stride_bytes[0] *= -1;
    ka_judge_arrays(array, &backwards, &request, NULL, &judgement, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"f",      "f.npy", "f.npz", "f.safetensors",
                                        "f.json", "f.csv", "f.txt", "f.bin"};
    if (!size)
        return 0;
    ka_dtype dtype = (ka_dtype)(size % KA_DTYPE_COUNT);
    ka_read_options options = {data[0] & 8 ? &dtype : NULL, "\0\0.,"[data[0] >> 4 & 3],
                               data[0] >> 7};
    ka_tensor_file file = {names[data[0] & 7], .input = {(const char *)data + 1, size - 1}};
    ka_error error = {0};
    ka_code code = ka_tensor_file_parse(&file, &options, &error);
    for (int i = 0; code == KA_OK && i < file.count; i++) {
        code = ka_saved_tensor_load(&file, &file.tensors[i], &error);
        if (code == KA_OK)
            use(&file.tensors[i].array);
    }
    if (code != KA_OK && error.code != code)
        abort();
    ka_tensor_file_close(&file);
    return 0;
}
