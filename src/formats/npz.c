/* NumPy's .npz: a zip of .npy files, stored or deflated, with or without the zip64 extensions. */
#include "formats/bytes.h"
#include "formats/npy.h"
#include "formats/readers.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

enum { END_SIZE = 22, LOCATOR_SIZE = 20, END64_SIZE = 56, ENTRY_SIZE = 46, LOCAL_SIZE = 30 };
enum { STORED = 0, DEFLATED = 8, BEST_DEFLATE_RATIO = 1032 };

typedef struct ka_zip_member member;

/* The `size` bytes at `offset`, if they are there and start with `signature`. */
static const char *record_at(const ka_input *zip, uint64_t offset, uint64_t size,
                             const char *signature)
{
    if (offset > zip->size || size > zip->size - offset)
        return NULL;
    return memcmp(zip->data + offset, signature, strlen(signature)) == 0 ? zip->data + offset
                                                                         : NULL;
}

static ka_code damaged(uint64_t offset, const char *what, ka_error *error)
{
    return ka_fail(error, KA_INVALID, "byte %" PRIu64 ": the zip is truncated or damaged: %s",
                   offset, what);
}

static ka_code find_directory(const ka_input *zip, uint64_t *offset, uint64_t *count,
                              ka_error *error)
{
    /* A comment of up to 65,535 bytes may follow the end record. */
    const char *end = NULL;
    for (uint64_t back = END_SIZE; !end && back <= END_SIZE + UINT16_MAX; back++)
        end = record_at(zip, zip->size - back, END_SIZE, "PK\5\6");
    if (!end)
        return damaged(zip->size, "it has no end record", error);
    *count = ka_little_endian(end + 10, 2);
    *offset = ka_little_endian(end + 16, 4);
    const char *locator = record_at(zip, end - zip->data - LOCATOR_SIZE, LOCATOR_SIZE, "PK\6\7");
    if (!locator)
        return KA_OK;
    end = record_at(zip, ka_little_endian(locator + 8, 8), END64_SIZE, "PK\6\6");
    if (!end)
        return damaged(locator - zip->data, "it has no zip64 end record", error);
    *count = ka_little_endian(end + 32, 8);
    *offset = ka_little_endian(end + 48, 8);
    return KA_OK;
}

/* Each of the three fields that is all ones has its value in the zip64 extra field, in order. */
static void widen_fields(const char *extra, const char *end, uint64_t *fields[3])
{
    for (int64_t size; end - extra >= 4; extra += 4 + size) {
        size = ka_min((int64_t)ka_little_endian(extra + 2, 2), end - extra - 4);
        for (int i = 0, used = 0; i < 3 && ka_little_endian(extra, 2) == 1; i++) {
            if (*fields[i] == UINT32_MAX && used + 8 <= size) {
                *fields[i] = ka_little_endian(extra + 4 + used, 8);
                used += 8;
            }
        }
    }
}

static ka_code locate_member(const ka_input *zip, const char *entry, member *found, ka_error *error)
{
    uint64_t method = ka_little_endian(entry + 10, 2), offset = ka_little_endian(entry + 42, 4);
    if (entry[8] & 1)
        return ka_fail(error, KA_INVALID, "is encrypted");
    if (method != STORED && method != DEFLATED)
        return ka_fail(error, KA_INVALID, "uses zip method %d; only stored and deflated are read",
                       (int)method);
    *found = (member){.crc = (uint32_t)ka_little_endian(entry + 16, 4),
                      .size = ka_little_endian(entry + 20, 4),
                      .inflated_size = ka_little_endian(entry + 24, 4),
                      .deflated = method == DEFLATED};
    const char *extra = entry + ENTRY_SIZE + ka_little_endian(entry + 28, 2);
    widen_fields(extra, extra + ka_little_endian(entry + 30, 2),
                 (uint64_t *[]){&found->inflated_size, &found->size, &offset});

    const char *local = record_at(zip, offset, LOCAL_SIZE, "PK\3\4");
    if (!local)
        return damaged(offset, "its header is missing", error);
    offset += LOCAL_SIZE + ka_little_endian(local + 26, 2) + ka_little_endian(local + 28, 2);
    found->bytes = record_at(zip, offset, found->size, "");
    if (!found->bytes)
        return damaged(offset, "its data runs past the end", error);
    if (found->deflated ? found->inflated_size / BEST_DEFLATE_RATIO > found->size
                        : found->inflated_size != found->size)
        return damaged(offset, "its data cannot have the size that it claims", error);
    if (found->deflated && found->inflated_size > KA_MAX_INFLATED_BYTES + KA_NPY_MAX_HEADER_BYTES)
        return ka_fail(error, KA_INVALID, "inflates to %" PRIu64 " bytes; the limit is 16 GiB",
                       found->inflated_size);
    return KA_OK;
}

/* Inflates the first `size` bytes. */
static ka_code inflate_member(const member *zipped, char *to, uint64_t size, ka_error *error)
{
    z_stream stream = {.next_in = (const Bytef *)zipped->bytes, .next_out = (Bytef *)to};
    int status = inflateInit2(&stream, -MAX_WBITS);
    while (status == Z_OK && stream.total_out < size) {
        stream.avail_in = (uInt)ka_min((int64_t)(zipped->size - stream.total_in), INT32_MAX);
        stream.avail_out = (uInt)ka_min((int64_t)(size - stream.total_out), INT32_MAX);
        status = inflate(&stream, Z_NO_FLUSH);
    }
    uint64_t done = stream.total_out;
    inflateEnd(&stream);
    if (status == Z_MEM_ERROR)
        return ka_fail_memory(error);
    return done == size ? KA_OK : damaged(done, "the tensor does not inflate past here", error);
}

/* Learns the type and shape from the first `size` bytes, before anything large is inflated. */
static ka_code read_header(ka_saved_tensor *tensor, uint64_t size, const ka_read_options *options,
                           ka_error *error)
{
    member *zipped = &tensor->zipped;
    size = size < zipped->inflated_size ? size : zipped->inflated_size;
    char *inflated = zipped->deflated ? malloc(size + 1) : NULL;
    if (zipped->deflated && !inflated)
        return ka_fail_memory(error);
    const char *bytes = inflated ? inflated : zipped->bytes;
    ka_code code = inflated ? inflate_member(zipped, inflated, size, error) : KA_OK;
    if (code == KA_OK)
        code =
            ka_npy_parse(bytes, size, zipped->inflated_size, options->dtype, &tensor->array, error);
    if (code == KA_OK)
        zipped->header_size = (const char *)tensor->array.data - bytes;
    tensor->array.data = NULL;
    free(inflated);
    return code;
}

static ka_code read_type(ka_saved_tensor *tensor, const ka_read_options *options, ka_error *error)
{
    /* Nearly every header is short. */
    if (read_header(tensor, 512, options, NULL) == KA_OK)
        return KA_OK;
    ka_error why;
    ka_code code = read_header(tensor, KA_NPY_MAX_HEADER_BYTES + 12, options, &why);
    if (code == KA_UNSUPPORTED) {
        tensor->is_label = tensor->array.rank == KA_NPY_NO_NUMBERS;
        return ka_saved_tensor_give_up(tensor, (int64_t)tensor->zipped.inflated_size, &why, error);
    }
    return code == KA_OK ? KA_OK : ka_fail(error, code, "%s", why.message);
}

static bool ends_with(const char *name, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length >= size && memcmp(name + length - size, suffix, size) == 0;
}

static ka_code read_entry(ka_tensor_file *file, const char *entry, const ka_read_options *options,
                          uint64_t *data_bytes, ka_error *error)
{
    const char *name = entry + ENTRY_SIZE;
    size_t length = ka_little_endian(entry + 28, 2);
    if (ends_with(name, length, ".pkl"))
        return ka_fail(error, KA_INVALID,
                       "holds pickled data (%.*s), which is never loaded; save it as .npy or "
                       "safetensors",
                       (int)length, name);
    if (ends_with(name, length, "/") || (length > 9 && memcmp(name, "__MACOSX/", 9) == 0))
        return KA_OK;
    ka_saved_tensor *tensor;
    length -= ends_with(name, length, ".npy") ? 4 : 0;
    KA_TRY(ka_tensor_file_add(file, name, length, &tensor, error));
    ka_code code = locate_member(&file->input, entry, &tensor->zipped, error);
    /* Members that share their bytes could make a small file take any amount of time. */
    if (code == KA_OK && (*data_bytes += tensor->zipped.size) > file->input.size)
        code = damaged(entry - file->input.data, "its members overlap", error);
    if (code == KA_OK)
        code = read_type(tensor, options, error);
    if (code != KA_OK)
        ka_error_prefix(error, "tensor '%s'", tensor->name);
    return code;
}

ka_code ka_npz_read(ka_tensor_file *file, const ka_read_options *options, ka_error *error)
{
    uint64_t offset, count, data_bytes = 0;
    KA_TRY(find_directory(&file->input, &offset, &count, error));
    for (uint64_t size = ENTRY_SIZE; count--; offset += size, size = ENTRY_SIZE) {
        const char *entry = record_at(&file->input, offset, size, "PK\1\2");
        for (int field = 28; entry && field <= 32; field += 2)
            size += ka_little_endian(entry + field, 2);
        if (!entry || !record_at(&file->input, offset, size, ""))
            return damaged(offset, "an entry of its directory is missing", error);
        KA_TRY(read_entry(file, entry, options, &data_bytes, error));
    }
    if (record_at(&file->input, offset, ENTRY_SIZE, "PK\1\2"))
        return damaged(offset, "its directory has more entries than it declares", error);
    return KA_OK;
}

ka_code ka_npz_load(ka_saved_tensor *tensor, ka_error *error)
{
    const member *zipped = &tensor->zipped;
    const char *bytes = zipped->bytes;
    if (zipped->deflated) {
        char *inflated;
        ka_input_close(&tensor->storage);
        KA_TRY(ka_input_reserve(&tensor->storage, zipped->inflated_size, &inflated, error));
        KA_TRY(inflate_member(zipped, inflated, zipped->inflated_size, error));
        bytes = inflated;
    }
    if (crc32_z(0, (const Bytef *)bytes, zipped->inflated_size) != zipped->crc)
        return ka_fail(error, KA_INVALID, "the data is damaged: it fails the zip's CRC check");
    tensor->array.data = bytes + zipped->header_size;
    return KA_OK;
}
