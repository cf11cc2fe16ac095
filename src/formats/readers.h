/** The reader of each format, for tensor_file.c. Their messages do not name the file. */
#ifndef KA_FORMATS_READERS_H
#define KA_FORMATS_READERS_H

#include "formats/tensor_file.h"

/** Adds the tensors of `file->input` to `file`. */
typedef ka_code ka_file_reader(ka_tensor_file *file, const ka_read_options *options,
                               ka_error *error);

ka_file_reader ka_npz_read, ka_safetensors_read, ka_json_tensor_read, ka_table_read;

ka_code ka_npz_load(ka_saved_tensor *tensor, ka_error *error);

/** Adds a zeroed tensor, valid until the next is added. `name` may be NULL. */
ka_code ka_tensor_file_add(ka_tensor_file *file, const char *name, size_t name_length,
                           ka_saved_tensor **tensor, ka_error *error);

#endif
