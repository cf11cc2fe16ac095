#include "formats/npy.h"

#include "base/decimal.h"
#include "base/file.h"
#include "formats/bytes.h"
#include "formats/input.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *const type_codes[KA_DTYPE_COUNT] = {
    [KA_F16] = "f2", [KA_F32] = "f4", [KA_F64] = "f8",  [KA_I8] = "i1",   [KA_I16] = "i2",
    [KA_I32] = "i4", [KA_I64] = "i8", [KA_U8] = "u1",   [KA_U16] = "u2",  [KA_U32] = "u4",
    [KA_U64] = "u8", [KA_C64] = "c8", [KA_BOOL] = "b1", [KA_C128] = "c16"};

ka_code ka_npy_write(const char *path, ka_dtype dtype, int rank, const int64_t *shape,
                     const void *data, ka_error *error)
{
    if (rank > KA_ARRAY_MAX_RANK)
        return ka_fail(error, KA_INVALID, "%s: rank %d is above the limit of %d", path, rank,
                       KA_ARRAY_MAX_RANK);
    ka_dtype saved = type_codes[dtype] ? dtype : KA_F32;
    char header[1024];
    ka_format(header, sizeof header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
              ka_dtypes[saved].block_bytes == 1 ? '|' : "<>"[KA_BIG_ENDIAN], type_codes[saved]);
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        ka_append(header, sizeof header, "%s%" PRId64, axis ? ", " : "", shape[axis]);
        count *= shape[axis];
    }
    ka_append(header, sizeof header, "%s), }", rank == 1 ? "," : "");
    int length = (int)ka_round_up(10 + (int64_t)strlen(header) + 1, 64) - 10;

    ka_output output;
    KA_TRY(ka_output_open(&output, path, error));
    fprintf(output.stream, "%s%c%c%c%c%-*s\n", KA_NPY_MAGIC, 1, 0, length & 0xff, length >> 8,
            length - 1, header);
    if (saved == dtype && count)
        fwrite(data, 1, ka_dtype_bytes(dtype, count), output.stream);
    for (int64_t first = 0; saved != dtype && first < count; first += KA_MAX_BLOCK) {
        double values[KA_MAX_BLOCK];
        float widened[KA_MAX_BLOCK];
        int64_t n = ka_min(KA_MAX_BLOCK, count - first);
        ka_elements_load(dtype, data, first, n, values);
        ka_dtypes[saved].encode(values, widened, n);
        fwrite(widened, sizeof *widened, (size_t)n, output.stream);
    }
    return ka_output_commit(&output, error);
}

/* The header is a Python dictionary literal with three keys. */
typedef struct header {
    const char *file, *at, *end;
    char descr[32];
    bool fortran;
    ka_array *array;
    ka_error *error;
} header;

static bool take(header *in, const char *word)
{
    while (in->at < in->end && *in->at && strchr(" \t\r\n", *in->at))
        in->at++;
    size_t length = strlen(word);
    bool found = (size_t)(in->end - in->at) >= length && memcmp(in->at, word, length) == 0;
    in->at += found ? length : 0;
    return found;
}

static ka_code malformed(const header *in, const char *wanted)
{
    return ka_fail(in->error, KA_INVALID, "byte %td: the .npy header is malformed; expected %s",
                   in->at - in->file, wanted);
}

static ka_code read_quoted(header *in, char text[32])
{
    const char *close = NULL;
    if (take(in, "'") || take(in, "\""))
        close = memchr(in->at, in->at[-1], ka_min(in->end - in->at, 32));
    if (!close || memchr(in->at, '\0', close - in->at))
        return malformed(in, "a short string");
    ka_format(text, 32, "%.*s", (int)(close - in->at), in->at);
    in->at = close + 1;
    return KA_OK;
}

static ka_code read_descr(header *in)
{
    if (!take(in, "["))
        return read_quoted(in, in->descr);
    bool pickled = memmem(in->at, in->end - in->at, "|O", 2) != NULL;
    return ka_fail(in->error, KA_UNSUPPORTED,
                   "holds a structured array%s; save each field by itself",
                   pickled ? " of pickled objects, which are never loaded" : "");
}

static ka_code read_order(header *in)
{
    in->fortran = take(in, "True");
    return in->fortran || take(in, "False") ? KA_OK : malformed(in, "True or False");
}

static ka_code read_shape(header *in)
{
    if (!take(in, "("))
        return malformed(in, "a shape in parentheses");
    for (bool more = true; !take(in, ")"); more = take(in, ",")) {
        if (!more || in->at == in->end || !ka_is_digit(*in->at))
            return malformed(in, more ? "a length of 0 or more in the shape" : "',' or ')'");
        if (in->array->rank == KA_ARRAY_MAX_RANK)
            return ka_fail(in->error, KA_INVALID, "byte %td: the rank is above the limit of %d",
                           in->at - in->file, KA_ARRAY_MAX_RANK);
        int64_t *length = &in->array->shape[in->array->rank++];
        for (; in->at < in->end && ka_is_digit(*in->at); in->at++)
            if (__builtin_mul_overflow(*length, 10, length) ||
                __builtin_add_overflow(*length, *in->at - '0', length))
                return ka_fail(in->error, KA_INVALID,
                               "byte %td: a length in the shape overflows 64 bits",
                               in->at - in->file);
        take(in, "L"); /* as Python 2 wrote it */
    }
    return KA_OK;
}

static ka_code read_header(header *in)
{
    static const struct {
        const char *name;
        ka_code (*read)(header *in);
    } keys[] = {{"descr", read_descr}, {"fortran_order", read_order}, {"shape", read_shape}};
    if (!take(in, "{"))
        return malformed(in, "'{'");
    for (int seen = 0, done = 0; done < KA_COUNT(keys); done++) {
        char name[32];
        KA_TRY(read_quoted(in, name));
        int key = 0;
        while (key < KA_COUNT(keys) && strcmp(name, keys[key].name) != 0)
            key++;
        if (key == KA_COUNT(keys) || seen >> key & 1 || !take(in, ":"))
            return malformed(in, "'descr', 'fortran_order' and 'shape', once each");
        seen |= 1 << key;
        KA_TRY(keys[key].read(in));
        if (!take(in, ",") && done < KA_COUNT(keys) - 1)
            return malformed(in, "'descr', 'fortran_order' and 'shape'");
    }
    return take(in, "}") && take(in, "") && in->at == in->end ? KA_OK : malformed(in, "its end");
}

static ka_code find_type(const char *descr, const ka_dtype *anonymous, ka_array *array,
                         ka_error *error)
{
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    array->swapped = *descr == "><"[KA_BIG_ENDIAN];
    for (int dtype = 0; dtype < KA_DTYPE_COUNT; dtype++) {
        array->dtype = (ka_dtype)dtype;
        if (type_codes[dtype] && strcmp(code, type_codes[dtype]) == 0)
            return KA_OK;
    }
    int64_t size;
    array->rank = *code && strchr("USaMm", *code) ? KA_NPY_NO_NUMBERS : array->rank;
    if (*code == 'O')
        return ka_fail(error, KA_UNSUPPORTED,
                       "holds pickled Python objects, which are never loaded");
    /* ml_dtypes saves its e5m2 as a real of one byte, and its other types as anonymous. */
    if ((*code != 'V' && strcmp(code, "f1") != 0) || !ka_parse_int(code + 1, &size))
        return ka_fail(error, KA_UNSUPPORTED,
                       "the element type '%s' is not supported; only bool, integers, f16, f32, f64 "
                       "and complex are",
                       descr);
    if (!anonymous || ka_dtypes[*anonymous].block_bytes != size || ka_dtype_is_packed(*anonymous))
        return ka_fail(error, KA_UNSUPPORTED,
                       "the element type '%s' is anonymous; name a type of that size with --dtype",
                       descr);
    array->dtype = *anonymous;
    return KA_OK;
}

ka_code ka_npy_parse(const char *bytes, size_t size, uint64_t file_bytes, const ka_dtype *anonymous,
                     ka_array *array, ka_error *error)
{
    *array = (ka_array){0};
    if (size < 6 || memcmp(bytes, KA_NPY_MAGIC, 6) != 0)
        return ka_fail(error, KA_INVALID, "byte 0: not an .npy file, which starts with \\x93NUMPY");
    if (size >= 8 && (bytes[6] < 1 || bytes[6] > 3 || bytes[7] != 0))
        return ka_fail(error, KA_INVALID, "byte 6: .npy version %d.%d is not 1.0, 2.0 or 3.0",
                       (uint8_t)bytes[6], (uint8_t)bytes[7]);
    size_t start = size > 6 && bytes[6] > 1 ? 12 : 10;
    size_t length = size < start ? 0 : ka_little_endian(bytes + 8, (int)start - 8);
    if (length > KA_NPY_MAX_HEADER_BYTES)
        return ka_fail(error, KA_INVALID, "byte 8: a header of %zu bytes is above the limit of %d",
                       length, KA_NPY_MAX_HEADER_BYTES);
    if (size < start + length)
        return ka_fail(error, KA_INVALID, "truncated at byte %zu, inside the .npy header", size);

    header in = {bytes, bytes + start, bytes + start + length, .array = array, .error = error};
    int64_t needed;
    KA_TRY(read_header(&in));
    KA_TRY(find_type(in.descr, anonymous, array, error));
    KA_TRY(ka_array_lay_out(array, in.fortran, &needed, error));
    array->data = in.end;
    return ka_expect_bytes(array, start + length, file_bytes - start - length, needed, error);
}

ka_code ka_npy_read(const char *path, ka_array *array, double **values, ka_error *error)
{
    ka_input input;
    *values = NULL;
    KA_TRY(ka_input_open(&input, path, SIZE_MAX, error));
    ka_code code = ka_npy_parse(input.data, input.size, input.size, NULL, array, error);
    int64_t count = code == KA_OK ? ka_array_count(array) : 0;
    if (code == KA_OK && ka_dtypes[array->dtype].kind == KA_COMPLEX)
        code = ka_fail(error, KA_INVALID, "holds complex numbers, where real ones are needed");
    if (code == KA_OK && !(*values = calloc(count + 1, sizeof **values)))
        code = ka_fail_memory(error);
    if (code == KA_OK) {
        /* Packed at the front, then widened in place from the back. */
        ka_array_pack_range(array, 0, count, *values);
        while (count--)
            (*values)[count] = ka_element_load(array->dtype, *values, count);
    } else {
        ka_error_prefix(error, "%s", path);
    }
    array->data = NULL;
    ka_input_close(&input);
    return code;
}
