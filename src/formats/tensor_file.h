/** Files of tensors, in any of the formats that kassay reads. */
#ifndef KA_FORMATS_TENSOR_FILE_H
#define KA_FORMATS_TENSOR_FILE_H

#include "formats/contents.h"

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
/** Whether both are unreadable, and were saved as the same bytes. */
bool ka_saved_tensors_are_twins(const ka_saved_tensor *a, const ka_saved_tensor *b);
/** Releases the tensor's own data, if it has any. */
void ka_saved_tensor_unload(ka_saved_tensor *tensor);

/** The elements that a table would have if its rows of empty cells were NaN; and making them so. */
int64_t ka_table_count_with_empty_rows(const ka_tensor_file *file);
ka_code ka_table_restore_empty_rows(ka_tensor_file *file, ka_error *error);

#endif
