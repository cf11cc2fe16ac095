/* safetensors: the length of a JSON header, the header, and then every tensor's little-endian
 * bytes, with no gaps. */
#include "formats/bytes.h"
#include "formats/json_reader.h"
#include "formats/readers.h"

#include <stdlib.h>

enum { MAX_HEADER_BYTES = 100000000 };

/* A type that is not known leaves a message in `unknown`. */
static ka_code read_dtype(ka_json_reader *json, ka_dtype *dtype, ka_error *unknown)
{
    static const char *const names[KA_DTYPE_COUNT] = {
        [KA_F64] = "F64",         [KA_F32] = "F32",         [KA_F16] = "F16", [KA_BF16] = "BF16",
        [KA_F8_E4M3] = "F8_E4M3", [KA_F8_E5M2] = "F8_E5M2", [KA_I8] = "I8",   [KA_I16] = "I16",
        [KA_I32] = "I32",         [KA_I64] = "I64",         [KA_U8] = "U8",   [KA_U16] = "U16",
        [KA_U32] = "U32",         [KA_U64] = "U64",         [KA_C64] = "C64", [KA_BOOL] = "BOOL",
        [KA_F8_E8M0] = "F8_E8M0", [KA_F4_E2M1] = "F4"};
    if (ka_json_next(json) != KA_TOKEN_STRING)
        return ka_json_fail(json, "dtype must be a string");
    for (int i = 0; i < KA_DTYPE_COUNT; i++) {
        *dtype = (ka_dtype)i;
        if (names[i] && ka_json_is(json, names[i]))
            return KA_OK;
    }
    ka_error_set(unknown, KA_UNSUPPORTED, "the element type '%.*s' is not supported",
                 (int)ka_min((int64_t)json->length, 40), json->text);
    return KA_OK;
}

static ka_code read_counts(ka_json_reader *json, const char *key, int most, int64_t *values,
                           int *count)
{
    if (ka_json_next(json) != KA_TOKEN_ARRAY)
        return ka_json_fail(json, "%s must be an array", key);
    for (*count = 0; ka_json_next(json) != KA_TOKEN_ARRAY_END; values[(*count)++] = json->integer) {
        if (json->token != KA_TOKEN_NUMBER || !json->fits || json->integer < 0)
            return ka_json_fail(json, "%s must hold integers from 0 to 2^63 - 1", key);
        if (*count == most)
            return ka_json_fail(json, "%s is longer than the limit of %d", key, most);
    }
    return KA_OK;
}

static ka_code read_entry(ka_json_reader *json, const ka_input *input, uint64_t data_start,
                          ka_saved_tensor *tensor, ka_error *error)
{
    ka_array *array = &tensor->array;
    ka_error unknown = {KA_OK};
    if (ka_json_next(json) != KA_TOKEN_OBJECT)
        return ka_json_fail(json, "expected an object, not %s", ka_token_name(json->token));
    int64_t offsets[2] = {0}, needed;
    int offset_count = 0;
    bool has_dtype = false;
    array->rank = -1;
    while (ka_json_next(json) == KA_TOKEN_KEY) {
        if (ka_json_is(json, "dtype")) {
            KA_TRY(read_dtype(json, &array->dtype, &unknown));
            has_dtype = true;
        } else if (ka_json_is(json, "shape")) {
            KA_TRY(read_counts(json, "shape", KA_ARRAY_MAX_RANK, array->shape, &array->rank));
        } else if (ka_json_is(json, "data_offsets")) {
            KA_TRY(read_counts(json, "data_offsets", 2, offsets, &offset_count));
        } else {
            ka_json_next(json);
            ka_json_skip(json);
        }
    }
    if (!json->token || !has_dtype || array->rank < 0 || offset_count != 2)
        return ka_json_fail(json, "a tensor needs a dtype, a shape and two data_offsets");
    if (offsets[0] > offsets[1])
        return ka_json_fail(json, "data_offsets ends before it begins");
    if ((uint64_t)offsets[1] > input->size - data_start)
        return ka_fail(error, KA_INVALID,
                       "truncated at byte %zu; by its data_offsets it ends at byte %" PRIu64,
                       input->size, data_start + offsets[1]);
    if (unknown.code != KA_OK)
        KA_TRY(ka_saved_tensor_give_up(tensor, offsets[1] - offsets[0], &unknown, error));
    KA_TRY(ka_array_lay_out(array, false, &needed, error));
    array->data = tensor->zipped.bytes = input->data + data_start + offsets[0];
    tensor->zipped.size = (uint64_t)(offsets[1] - offsets[0]);
    array->swapped = KA_BIG_ENDIAN;
    return ka_expect_bytes(array, data_start + offsets[0], offsets[1] - offsets[0], needed, error);
}

static ka_code read_tensor(ka_tensor_file *file, ka_json_reader *json, uint64_t data_start,
                           ka_error *error)
{
    ka_text name = {0};
    ka_saved_tensor *tensor = NULL;
    ka_json_unescape(json, &name);
    ka_code code = name.failed ? ka_fail_memory(error)
                               : ka_tensor_file_add(file, name.data, name.length, &tensor, error);
    ka_text_free(&name);
    KA_TRY(code);
    code = read_entry(json, &file->input, data_start, tensor, error);
    if (code != KA_OK)
        ka_error_prefix(error, "tensor '%s'", tensor->name);
    return code;
}

/* An empty tensor goes before another that starts at the same byte. */
static int by_place(const void *first, const void *second)
{
    const ka_array *a = &((const ka_saved_tensor *)first)->array,
                   *b = &((const ka_saved_tensor *)second)->array;
    if (a->data != b->data)
        return (const char *)a->data < (const char *)b->data ? -1 : 1;
    return (ka_array_count(a) > 0) - (ka_array_count(b) > 0);
}

static ka_code check_coverage(ka_tensor_file *file, uint64_t data_start, ka_error *error)
{
    if (file->count)
        qsort(file->tensors, file->count, sizeof *file->tensors, by_place);
    const char *next = file->input.data + data_start;
    for (int i = 0; i <= file->count; i++) {
        const ka_array *array = i < file->count ? &file->tensors[i].array : NULL;
        const char *start = array ? array->data : file->input.data + file->input.size;
        if (start > next)
            return ka_fail(error, KA_INVALID, "byte %td: %td bytes belong to no tensor",
                           next - file->input.data, start - next);
        if (array && start < next)
            return ka_fail(error, KA_INVALID, "byte %td: tensor '%s' overlaps another",
                           start - file->input.data, file->tensors[i].name);
        next += array ? ka_dtype_bytes(array->dtype, ka_array_count(array)) : 0;
    }
    return KA_OK;
}

ka_code ka_safetensors_read(ka_tensor_file *file, const ka_read_options *options, ka_error *error)
{
    (void)options;
    const ka_input *input = &file->input;
    uint64_t length = input->size < 8 ? 0 : ka_little_endian(input->data, 8);
    if (length > MAX_HEADER_BYTES)
        return ka_fail(error, KA_INVALID,
                       "byte 0: a safetensors header of %" PRIu64 " bytes is above the limit of %d",
                       length, MAX_HEADER_BYTES);
    if (8 + length > input->size)
        return ka_fail(error, KA_INVALID, "truncated at byte %zu, inside the safetensors header",
                       input->size);
    ka_json_reader json;
    ka_json_reader_start(&json, input->data + 8, length, error);
    if (ka_json_next(&json) != KA_TOKEN_OBJECT)
        return ka_json_fail(&json, "a safetensors header must be an object");
    while (ka_json_next(&json) == KA_TOKEN_KEY) {
        if (ka_json_is(&json, "__metadata__")) {
            ka_json_next(&json);
            ka_json_skip(&json);
        } else {
            KA_TRY(read_tensor(file, &json, 8 + length, error));
        }
    }
    return ka_json_next(&json) == KA_TOKEN_END ? check_coverage(file, 8 + length, error)
                                               : KA_INVALID;
}
