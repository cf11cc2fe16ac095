#include "formats/tensor_file.h"

#include "base/decimal.h"
#include "base/file.h"
#include "formats/bytes.h"
#include "formats/npy.h"
#include "formats/readers.h"

#include <stdlib.h>
#include <strings.h>

static ka_code read_npy(ka_tensor_file *file, const ka_read_options *options, ka_error *error)
{
    ka_saved_tensor *tensor;
    KA_TRY(ka_tensor_file_add(file, NULL, 0, &tensor, error));
    return ka_npy_parse(file->input.data, file->input.size, file->input.size, options->dtype,
                        &tensor->array, error);
}

static ka_code read_raw(ka_tensor_file *file, const ka_read_options *options, ka_error *error)
{
    if (!options->dtype)
        return ka_fail(error, KA_INVALID,
                       "is not .npy, .npz, safetensors or text; for raw bytes, give --dtype and "
                       "--shape");
    const ka_dtype_info *type = &ka_dtypes[*options->dtype];
    if (file->input.size % type->block_bytes)
        return ka_fail(error, KA_INVALID,
                       "truncated at byte %zu, which is not a whole number of %d-byte %s %s",
                       file->input.size, type->block_bytes, type->name,
                       type->block_elements > 1 ? "blocks" : "elements");
    ka_saved_tensor *tensor;
    KA_TRY(ka_tensor_file_add(file, NULL, 0, &tensor, error));
    tensor->array = (ka_array){*options->dtype,
                               1,
                               {ka_dtype_elements(*options->dtype, (int64_t)file->input.size)},
                               {type->block_bytes},
                               file->input.data};
    return KA_OK;
}

static const struct {
    const char *name;
    ka_file_reader *read;
    const char *extensions[4];
} formats[] = {
    [KA_FILE_NPY] = {"npy", read_npy, {"npy"}},
    [KA_FILE_NPZ] = {"npz", ka_npz_read, {"npz"}},
    [KA_FILE_SAFETENSORS] = {"safetensors", ka_safetensors_read, {"safetensors"}},
    [KA_FILE_JSON] = {"json", ka_json_tensor_read, {"json"}},
    [KA_FILE_TABLE] = {"text", ka_table_read, {"csv", "tsv", "txt"}},
    [KA_FILE_RAW] = {"raw", read_raw, {"bin", "raw"}},
};

const char *ka_file_format_name(ka_file_format format)
{
    return formats[format].name;
}

static bool starts_with(const ka_input *input, const char *magic)
{
    return input->size >= strlen(magic) && memcmp(input->data, magic, strlen(magic)) == 0;
}

static int format_by_magic(const ka_input *input)
{
    if (starts_with(input, KA_NPY_MAGIC))
        return KA_FILE_NPY;
    if (starts_with(input, "PK\3\4") || starts_with(input, "PK\5\6"))
        return KA_FILE_NPZ;
    if (input->size > 9 && ka_little_endian(input->data, 8) <= input->size - 8 &&
        memcmp(input->data + 8, "{\"", 2) == 0)
        return KA_FILE_SAFETENSORS;
    return -1;
}

static int format_by_extension(const char *path)
{
    for (int format = 0; format < KA_COUNT(formats); format++)
        for (const char *const *known = formats[format].extensions; *known; known++)
            if (strcasecmp(ka_path_extension(path), *known) == 0)
                return format;
    return -1;
}

static bool is_pickle(const ka_input *input)
{
    return input->size > 2 && input->data[0] == '\x80' && input->data[1] >= 2 &&
           input->data[1] <= 5;
}

static bool looks_like_text(const ka_input *input)
{
    for (size_t i = 0; i < input->size && i < 4096; i++)
        if ((uint8_t)input->data[i] < '\t')
            return false;
    return true;
}

static bool is_printed_numbers(const ka_input *input)
{
    bool digit = false, row_end = false;
    for (size_t i = 0; i < input->size && i < 65536; i++) {
        char c = input->data[i];
        if ((c < ' ' || c > '~') && c != '\t' && c != '\r' && c != '\n')
            return false;
        digit |= ka_is_digit(c);
        row_end |= c == '\n' || c == ']' || i > 4096;
    }
    return digit && row_end;
}

static bool looks_like_json(const ka_input *input)
{
    size_t i = 0;
    while (i < input->size && (uint8_t)input->data[i] <= ' ')
        i++;
    return i < input->size && (input->data[i] == '[' || input->data[i] == '{');
}

static ka_code find_text_format(ka_tensor_file *file, int named, ka_error *error)
{
    if (file->input.size > KA_MAX_TEXT_BYTES && (named >= 0 || looks_like_text(&file->input)))
        return ka_fail(error, KA_INVALID,
                       "is above the limit of 1 GiB for text; save it as .npy or safetensors");
    ka_code code = ka_input_decode(&file->input, error);
    if (named < 0 && code != KA_NO_MEMORY && (code != KA_OK || !looks_like_text(&file->input))) {
        file->format = KA_FILE_RAW;
        return KA_OK;
    }
    bool json = named == KA_FILE_JSON || looks_like_json(&file->input);
    file->format = json ? KA_FILE_JSON : KA_FILE_TABLE;
    return code;
}

static ka_code find_format(ka_tensor_file *file, const ka_read_options *options, ka_error *error)
{
    int magic = format_by_magic(&file->input), named = format_by_extension(file->path);
    /* Raw bytes may look like anything, but wide elements hardly ever spell lines of text. */
    if (options->dtype && named < 0 &&
        (ka_dtypes[*options->dtype].block_bytes == 1 || !is_printed_numbers(&file->input)))
        named = KA_FILE_RAW;
    if (magic < 0 && is_pickle(&file->input) && !(options->dtype && named == KA_FILE_RAW))
        return ka_fail(error, KA_INVALID,
                       "holds pickled data, which is never loaded; save it as .npy or safetensors");
    if (magic < 0 && (named < 0 || named == KA_FILE_JSON || named == KA_FILE_TABLE))
        return find_text_format(file, named, error);
    file->format = (ka_file_format)(magic >= 0 ? magic : named);
    return KA_OK;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const ka_saved_tensor *)a)->name, ((const ka_saved_tensor *)b)->name);
}

/* A framework that lacks a type saves its bits as integers. Signed ones are taken for bits only if
 * NumPy has no such type, since they are far more often meant as numbers. */
static ka_code retype_bits(ka_tensor_file *file, ka_saved_tensor *tensor, ka_dtype dtype,
                           ka_error *error)
{
    const ka_dtype_info *saved = &ka_dtypes[tensor->array.dtype], *named = &ka_dtypes[dtype];
    bool lacking = named->narrow || dtype == KA_BF16;
    bool integers = saved->kind == KA_UNSIGNED ||
                    (saved->kind == KA_SIGNED && lacking && !ka_dtype_is_packed(dtype));
    if (tensor->unreadable || !integers || tensor->array.dtype == KA_BOOL || saved->narrow ||
        !(lacking || named->kind == KA_REAL) ||
        saved->block_bytes != (named->narrow ? 1 : named->block_bytes))
        return KA_OK;
    char note[64];
    ka_format(note, sizeof note, "took %s for the bits of %s", saved->name, named->name);
    if (!ka_strings_contain(&file->notes, note))
        ka_strings_add(&file->notes, note);
    if (named->narrow)
        return ka_array_retype_bytes(&tensor->array, dtype, error);
    tensor->array.dtype = dtype;
    return KA_OK;
}

static void free_tensor(ka_saved_tensor *tensor)
{
    ka_saved_tensor_unload(tensor);
    free(tensor->name);
    free(tensor->unreadable);
}

/* A file of nothing else keeps its last, whose type is then complained of. */
static void drop_labels(ka_tensor_file *file)
{
    int kept = 0;
    for (int i = 0; i < file->count; i++) {
        ka_saved_tensor *tensor = &file->tensors[i];
        if (!tensor->is_label || (!kept && i == file->count - 1)) {
            file->tensors[kept++] = *tensor;
            continue;
        }
        ka_strings_printf(&file->notes, "left out '%s', which holds text or dates", tensor->name);
        free_tensor(tensor);
    }
    file->count = kept;
}

static ka_code read_tensors(ka_tensor_file *file, const ka_read_options *options, ka_error *error)
{
    if (!file->input.size)
        return ka_fail(error, KA_INVALID, "the file is empty");
    KA_TRY(find_format(file, options, error));
    KA_TRY(formats[file->format].read(file, options, error));
    if (!file->count)
        return ka_fail(error, KA_INVALID, "holds no tensors");
    qsort(file->tensors, file->count, sizeof *file->tensors, by_name);
    for (int i = 1; i < file->count; i++)
        if (by_name(&file->tensors[i - 1], &file->tensors[i]) == 0)
            return ka_fail(error, KA_INVALID, "holds two tensors named '%s'",
                           file->tensors[i].name);
    drop_labels(file);
    for (int i = 0; options->dtype && file->format <= KA_FILE_SAFETENSORS && i < file->count; i++)
        KA_TRY(retype_bits(file, &file->tensors[i], *options->dtype, error));
    return file->notes.failed ? ka_fail_memory(error) : KA_OK;
}

ka_code ka_tensor_file_parse(ka_tensor_file *file, const ka_read_options *options, ka_error *error)
{
    ka_code code = read_tensors(file, options, error);
    if (code != KA_OK)
        ka_error_prefix(error, "%s", file->path);
    return code;
}

ka_code ka_tensor_file_open(ka_tensor_file *file, const char *path, const ka_read_options *options,
                            ka_error *error)
{
    *file = (ka_tensor_file){.path = path};
    KA_TRY(ka_input_open(&file->input, path, SIZE_MAX, error));
    return ka_tensor_file_parse(file, options, error);
}

void ka_tensor_file_close(ka_tensor_file *file)
{
    for (int i = 0; i < file->count; i++)
        free_tensor(&file->tensors[i]);
    ka_text_free(&file->empty_rows);
    free(file->tensors);
    ka_strings_free(&file->notes);
    ka_input_close(&file->input);
    *file = (ka_tensor_file){0};
}

ka_code ka_saved_tensor_load(const ka_tensor_file *file, ka_saved_tensor *tensor, ka_error *error)
{
    ka_code code = tensor->unreadable ? ka_fail(error, KA_INVALID, "%s", tensor->unreadable)
                   : file->format == KA_FILE_NPZ ? ka_npz_load(tensor, error)
                                                 : KA_OK;
    if (code != KA_OK)
        ka_error_prefix(error, "%s: tensor '%s'", file->path, tensor->name);
    tensor->array.mapped =
        (tensor->storage.data ? &tensor->storage : &file->input)->mapping != NULL;
    return code;
}

bool ka_saved_tensors_are_twins(const ka_saved_tensor *a, const ka_saved_tensor *b)
{
    return a->unreadable && b->unreadable && strcmp(a->unreadable, b->unreadable) == 0 &&
           a->zipped.size == b->zipped.size &&
           memcmp(a->zipped.bytes, b->zipped.bytes, a->zipped.size) == 0;
}

void ka_saved_tensor_unload(ka_saved_tensor *tensor)
{
    ka_input_close(&tensor->storage);
}
