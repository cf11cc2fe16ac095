/** Two files of tensors, compared. */
#ifndef KA_COMPARE_FILES_H
#define KA_COMPARE_FILES_H

#include "base/settings.h"
#include "compare/arrays.h"
#include "formats/tensor_file.h"

extern const ka_option_group ka_tolerance_options, ka_reading_options;

/** Reads the first of those groups. */
ka_code ka_tolerance_read(const ka_settings *settings, ka_compare_request *request,
                          ka_error *error);

typedef struct ka_file_comparison {
    ka_tensor_file files[2]; /**< the reference and the candidate */
    bool by_name;            /**< both are archives */
    ka_judgement *judgements;
    int count; /**< 1 unless `by_name` */
    ka_closeness status;
    ka_strings notes; /**< how the files were read */
} ka_file_comparison;

/** `settings` are of the two groups above. Free the result whatever this returns. */
ka_code ka_compare_files(const char *reference_path, const char *candidate_path,
                         const ka_settings *settings, ka_file_comparison *result, ka_error *error);
void ka_file_comparison_free(ka_file_comparison *result);

#endif
