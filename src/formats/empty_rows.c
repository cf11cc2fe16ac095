/* pandas writes a row of NaN as empty cells, and a spreadsheet pads its tables with the same. */
#include "formats/tensor_file.h"

#include <math.h>

static int64_t count_empty_rows(const ka_tensor_file *file)
{
    return (int64_t)(file->empty_rows.length / sizeof(int64_t));
}

int64_t ka_table_count_with_empty_rows(const ka_tensor_file *file)
{
    const ka_array *array = &file->tensors->array;
    return (array->shape[0] + count_empty_rows(file)) * array->shape[1];
}

ka_code ka_table_restore_empty_rows(ka_tensor_file *file, ka_error *error)
{
    ka_saved_tensor *tensor = file->tensors;
    ka_array *array = &tensor->array;
    int64_t columns = array->shape[1], empty = count_empty_rows(file), row = 0;
    ka_input storage = {0};
    char *bytes;
    KA_TRY(ka_input_reserve(&storage, (size_t)ka_table_count_with_empty_rows(file) * sizeof(double),
                            &bytes, error));
    double *to = (double *)bytes;
    for (int64_t i = 0; i <= empty; i++) {
        int64_t before = array->shape[0];
        if (i < empty)
            memcpy(&before, file->empty_rows.data + i * sizeof before, sizeof before);
        ka_elements_load(array->dtype, array->data, row * columns, (before - row) * columns, to);
        to += (before - row) * columns;
        row = before;
        for (int64_t j = 0; i < empty && j < columns; j++)
            *to++ = NAN;
    }
    ka_input_close(&tensor->storage);
    tensor->storage = storage;
    *array = (ka_array){KA_F64, 2, {row + empty, columns}, .data = bytes};
    return ka_array_lay_out(array, false, NULL, error);
}
