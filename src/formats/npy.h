/** NumPy's .npy files, versions 1 to 3. */
#ifndef KA_FORMATS_NPY_H
#define KA_FORMATS_NPY_H

#include "tensor/array.h"

#define KA_NPY_MAGIC "\x93NUMPY"

enum { KA_NPY_MAX_HEADER_BYTES = 1 << 20, KA_NPY_NO_NUMBERS = -1 };

/** Writes dense row-major `data`. NumPy has no bf16 or fp8, so those are widened to f32. */
ka_code ka_npy_write(const char *path, ka_dtype dtype, int rank, const int64_t *shape,
                     const void *data, ka_error *error);

/** Reads a whole file as row-major doubles, for the caller to free(). `array` gets the file's type
 * and shape, and no data. Complex files are refused. */
ka_code ka_npy_read(const char *path, ka_array *array, double **values, ka_error *error);

/** Makes `array` a view into a file of `file_bytes`, of which `size` are at `bytes`; the header is
 * enough. NumPy saves types that it does not know, such as bf16, as anonymous bytes: `anonymous`
 * says what those are, and may be NULL. A type that cannot be read is KA_UNSUPPORTED, and for text
 * or dates the rank is then KA_NPY_NO_NUMBERS. Messages do not name the file. */
ka_code ka_npy_parse(const char *bytes, size_t size, uint64_t file_bytes, const ka_dtype *anonymous,
                     ka_array *array, ka_error *error);

#endif
