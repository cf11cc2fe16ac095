/** Files of tensors, in any of the formats that kassay reads. */
#ifndef KA_FORMATS_TENSOR_FILE_H
#define KA_FORMATS_TENSOR_FILE_H

#include "formats/cells.h"
#include "formats/input.h"
#include "tensor/array.h"

#define KA_MAX_TEXT_BYTES ((size_t)1 << 30)
#define KA_MAX_INFLATED_BYTES ((uint64_t)16 << 30)
enum { KA_MAX_FILE_TENSORS = 100000 };

/** What a file cannot say for itself; start from {0}. */
typedef struct ka_read_options {
    const ka_dtype *dtype; /**< of raw bytes; NULL if unknown */
    char decimal_mark;     /**< '.' or ','; 0 to find out */
    int64_t skip_rows;     /**< lines to pass over at the top of a table */
} ka_read_options;

typedef struct ka_saved_tensor {
    char *name;     /**< NULL outside an archive */
    ka_array array; /**< a member of a zip has no `data` until it is loaded */

    /* Private. */
    ka_input storage;
    struct ka_zip_member {
        const char *bytes;
        uint64_t size, inflated_size, header_size;
        uint32_t crc;
        bool deflated;
    } zipped;
} ka_saved_tensor;

typedef enum ka_file_format {
    KA_FILE_NPY,
    KA_FILE_NPZ,
    KA_FILE_SAFETENSORS,
    KA_FILE_JSON,
    KA_FILE_TABLE, /**< always of rank 2 */
    KA_FILE_RAW    /**< always of rank 1 */
} ka_file_format;

typedef struct ka_tensor_file {
    const char *path; /**< borrowed */
    ka_file_format format;
    ka_saved_tensor *tensors; /**< at least one; sorted by name */
    int count;
    ka_strings notes; /**< each choice that was made in reading text */
    /** Nonzero if the table was read as two columns of integers, but could be one column with
     * decimal commas: the number of its first line. */
    int64_t doubtful_line;
    ka_slice header; /**< the line that names a table's columns, if there is one */
    ka_input input;
} ka_tensor_file;

/** Finds the format from the contents and the extension, and checks all but the data of a zip.
 * Binary data is mapped, not copied. Messages name the file and the place. Close the file whatever
 * this returns. */
ka_code ka_tensor_file_open(ka_tensor_file *file, const char *path, const ka_read_options *options,
                            ka_error *error);
/** The same, from `file->input` and `file->path` with all else zero. */
ka_code ka_tensor_file_parse(ka_tensor_file *file, const ka_read_options *options, ka_error *error);
void ka_tensor_file_close(ka_tensor_file *file);
const char *ka_file_format_name(ka_file_format format);

/** Makes sure of `tensor->array.data`. A large deflated tensor goes to a nameless temporary file.
 */
ka_code ka_saved_tensor_load(const ka_tensor_file *file, ka_saved_tensor *tensor, ka_error *error);
/** Releases the tensor's own data, if it has any. */
void ka_saved_tensor_unload(ka_saved_tensor *tensor);

#endif
