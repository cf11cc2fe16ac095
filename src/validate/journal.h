/** Results on disk as soon as they exist: one line of JSON for each, found again by a key. */
#ifndef KA_VALIDATE_JOURNAL_H
#define KA_VALIDATE_JOURNAL_H

#include "report/json.h"

typedef struct ka_journal {
    int file;
    json_t *records; /**< by key */
} ka_journal;

/** Takes the file for this process alone and, unless `fresh`, reads it; a line that a kill cut
 * short is passed over. On failure there is nothing to close. */
ka_code ka_journal_open(ka_journal *journal, const char *path, bool fresh, ka_error *error);
/** Keeps a record, which has "key", "result" and "built_from", and takes its reference. Only if
 * `lasting` does it go to the file. */
ka_code ka_journal_add(ka_journal *journal, json_t *record, bool lasting, ka_error *error);
/** The record with that key, borrowed; NULL if there is none, or if a file that its build read has
 * changed. One that was read from the file has "reused". */
json_t *ka_journal_find(const ka_journal *journal, const char *key);
void ka_journal_close(ka_journal *journal);

#endif
