/** What a file of tensors holds, as the reader of its format fills it in. */
#ifndef KA_FORMATS_CONTENTS_H
#define KA_FORMATS_CONTENTS_H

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
    /** Why its type cannot be read, or NULL. Such a member of an archive cannot be loaded. */
    char *unreadable;

    /* Private. */
    bool is_label; /* it holds text or dates */
    ka_input storage;
    struct ka_zip_member {
        const char *bytes;
        uint64_t size, inflated_size, header_size;
        uint32_t crc;
        bool deflated;
    } zipped; /* of an unreadable member, `bytes` and `size` are set in any archive */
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
    ka_text empty_rows; /**< of a table, as int64_t: how many rows of numbers lie before each */
    ka_slice header;    /**< the line that names a table's columns, if there is one */
    ka_input input;
} ka_tensor_file;

/** Adds a zeroed tensor, valid until the next is added. `name` may be NULL. */
ka_code ka_tensor_file_add(ka_tensor_file *file, const char *name, size_t name_length,
                           ka_saved_tensor **tensor, ka_error *error);

/** Leaves the tensor as that many bytes, with the reason in `why`. */
ka_code ka_saved_tensor_give_up(ka_saved_tensor *tensor, int64_t bytes, const ka_error *why,
                                ka_error *error);

#endif
