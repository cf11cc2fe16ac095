#include "validate/journal.h"

#include "target/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static ka_code append(const ka_journal *journal, const char *bytes, size_t count, ka_error *error)
{
    for (ssize_t written; count; bytes += written, count -= (size_t)written)
        if ((written = write(journal->file, bytes, count)) < 0)
            return ka_fail_errno(error, "cannot add to the journal");
    return KA_OK;
}

static ka_code read_records(ka_journal *journal, const char *path, ka_error *error)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return ka_fail_errno(error, "cannot read %s", path);
    char *line = NULL;
    size_t room = 0;
    bool ended = true;
    for (ssize_t length; (length = getline(&line, &room, stream)) > 0;) {
        json_t *record = json_loadb(line, (size_t)length, 0, NULL);
        const json_t *result = json_object_get(record, "result");
        if (ka_json_says(result, "verdict", "pass") || ka_json_says(result, "verdict", "fail")) {
            json_object_set_new(record, "reused", json_true());
            json_object_set(journal->records, ka_json_text(record, "key"), record);
        }
        json_decref(record);
        ended = line[length - 1] == '\n';
    }
    free(line);
    fclose(stream);
    return append(journal, "\n", !ended, error);
}

ka_code ka_journal_open(ka_journal *journal, const char *path, bool fresh, ka_error *error)
{
    journal->file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (journal->file < 0)
        return ka_fail_errno(error, "cannot write %s", path);
    journal->records = json_object();
    ka_code code = KA_OK;
    if (flock(journal->file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        code =
            ka_fail(error, KA_SYSTEM, "another run is using %s; give this one its own --out", path);
    else if (!fresh)
        code = read_records(journal, path, error);
    else if (ftruncate(journal->file, 0) != 0)
        code = ka_fail_errno(error, "cannot empty %s", path);
    if (code != KA_OK)
        ka_journal_close(journal);
    return code;
}

ka_code ka_journal_add(ka_journal *journal, json_t *record, bool lasting, ka_error *error)
{
    if (json_object_set_new(journal->records, ka_json_text(record, "key"), record) != 0)
        return ka_fail_memory(error);
    if (!lasting)
        return KA_OK;
    char *line = json_dumps(record, JSON_COMPACT);
    if (!line)
        return ka_fail_memory(error);
    size_t length = strlen(line);
    line[length] = '\n';
    ka_code code = append(journal, line, length + 1, error);
    free(line);
    return code;
}

json_t *ka_journal_find(const ka_journal *journal, const char *key)
{
    json_t *record = json_object_get(journal->records, key);
    return record && ka_cache_is_current(ka_json_text(record, "built_from")) ? record : NULL;
}

void ka_journal_close(ka_journal *journal)
{
    close(journal->file);
    json_decref(journal->records);
    *journal = (ka_journal){-1};
}
