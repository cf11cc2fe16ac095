/** A record: two outputs and a tolerance, with optional timings and their contexts, in the JSON
 * form of the szl-kernel-comparison helper. What it declares is recorded, not authenticated. */
#ifndef KA_COMPARE_RECORD_H
#define KA_COMPARE_RECORD_H

#include "base/digest.h"
#include "compare/arrays.h"

#define KA_MAX_RECORD_BYTES ((size_t)256 << 20)
enum { KA_LISTED_MISMATCHES = 100 };

typedef struct ka_record {
    ka_judgement judgement;
    int64_t mismatch_indexes[KA_LISTED_MISMATCHES];
    int listed;
    bool contexts_match;
    ka_strings differing_fields; /**< of the contexts */
    ka_strings withheld;         /**< why there is no speedup; empty if there is one */
    double median_speedup;
    char input_sha256[KA_DIGEST_SIZE];
} ka_record;

/** `text` is the record's UTF-8 JSON. Free the result whatever these return. */
ka_code ka_record_judge(const char *text, size_t size, ka_record *record, ka_error *error);
ka_code ka_record_judge_file(const char *path, ka_record *record, ka_error *error);
void ka_record_free(ka_record *record);

#endif
