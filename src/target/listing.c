#include "target/listing.h"

#include "base/file.h"
#include "base/process.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LIMIT_BYTES = 64 << 20, TIMEOUT_S = 600 };

static int by_block(const void *left, const void *right)
{
    const ka_listed_line *a = left, *b = right;
    return a->block != b->block ? (a->block > b->block) - (a->block < b->block)
           : a->file != b->file ? a->file - b->file
                                : a->line - b->line;
}

static int number_file(ka_strings *files, const char *path, size_t length)
{
    for (int i = 0; i < files->count; i++)
        if (strlen(files->items[i]) == length && memcmp(files->items[i], path, length) == 0)
            return i;
    ka_strings_printf(files, "%.*s", (int)length, path);
    return files->count - 1;
}

ka_code ka_listing_parse(ka_listing *listing, const char *text, ka_error *error)
{
    ka_listing_free(listing);
    size_t room = 1;
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        room++;
    if (!(listing->lines = malloc(room * sizeof *listing->lines)))
        return ka_fail_memory(error);
    int file = -1;
    for (size_t length; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        if (*text == 'F')
            file = number_file(&listing->files, text + 1, length - 1);
        if (!isdigit((unsigned char)*text) || file < 0)
            continue;
        char *rest;
        unsigned long long block = strtoull(text, &rest, 10);
        unsigned long long line =
            *rest == ' ' && isdigit((unsigned char)rest[1]) ? strtoull(rest, NULL, 10) : UINT64_MAX;
        if (block <= UINT32_MAX && line < INT32_MAX)
            listing->lines[listing->count++] =
                (ka_listed_line){(uint32_t)block, file, (int32_t)line};
    }
    qsort(listing->lines, (size_t)listing->count, sizeof *listing->lines, by_block);
    return listing->files.failed ? ka_fail_memory(error) : KA_OK;
}

/* Reads what `objdump -d -l` prints. A block starts at the address after its call of the hook, and
 * ends at the next, or where the code jumps away. */
typedef struct reader {
    ka_text text;
    char path[PATH_MAX], listed_path[PATH_MAX];
    long line, listed_line;
    uint32_t block, listed_block;
    bool after_hook;
} reader;

static bool is_users(const char *path)
{
    static const char *const starts[] = {"/usr/include/", "/usr/lib", "/usr/local/include/"};
    static const char *const parts[] = {"/include/c++/", "/lib/gcc/",  "/lib/clang/",
                                        "/sysroot/",     "/targets/",  "/include/crt/",
                                        "tmpxft_",       "kassay-shim"};
    bool users = *path != '\0';
    for (int i = 0; i < KA_COUNT(starts); i++)
        users &= strncmp(path, starts[i], strlen(starts[i])) != 0;
    for (int i = 0; i < KA_COUNT(parts); i++)
        users &= !strstr(path, parts[i]);
    return users;
}

static void read_place(reader *r, char *text)
{
    char *remark = strstr(text, " (discriminator");
    if (remark)
        *remark = '\0';
    char *colon = strrchr(text, ':');
    if (!colon || !isdigit((unsigned char)colon[1]))
        return;
    *colon = '\0';
    ka_format(r->path, sizeof r->path, "%s", is_users(text) ? text : "");
    r->line = strncmp(ka_path_name(text), "--", 2) == 0 ? 0 : strtol(colon + 1, NULL, 10);
}

static void read_instruction(reader *r, uint32_t address, const char *text)
{
    if (r->after_hook)
        r->block = address;
    r->after_hook = strstr(text, "<__sanitizer_cov_trace_pc>") != NULL;
    bool leaves = strncmp(text, "jmp", 3) == 0 || strncmp(text, "ret", 3) == 0 ||
                  strncmp(text, "b\t", 2) == 0;
    bool same = r->block == r->listed_block && r->line == r->listed_line &&
                strcmp(r->path, r->listed_path) == 0;
    if (r->block && r->path[0] && !r->after_hook && !same && strncmp(text, "nop", 3) != 0) {
        if (strcmp(r->path, r->listed_path) != 0)
            ka_text_printf(&r->text, "F%s\n", r->path);
        ka_text_printf(&r->text, "%" PRIu32 " %ld\n", r->block, r->line);
        ka_format(r->listed_path, sizeof r->listed_path, "%s", r->path);
        r->listed_block = r->block;
        r->listed_line = r->line;
    }
    if (leaves)
        r->block = 0;
}

static void read_line(reader *r, char *text)
{
    char *rest;
    unsigned long address = strtoul(text, &rest, 16);
    if (rest != text && strncmp(rest, ":\t", 2) == 0)
        read_instruction(r, (uint32_t)address, rest + 2);
    else if (rest != text && strncmp(rest, " <", 2) == 0) /* a function starts */
        r->block = 0, r->after_hook = false;
    else
        read_place(r, text);
}

static void read_output(ka_process *process)
{
    ka_text *output = &process->output;
    char *start = output->data;
    for (char *end; start && (end = strchr(start, '\n')); start = end + 1) {
        *end = '\0';
        read_line(process->context, start);
    }
    if (start) {
        output->length -= (size_t)(start - output->data);
        memmove(output->data, start, output->length + 1);
    }
}

static ka_code disassemble(const char *library, const char *processor, const atomic_bool *unwanted,
                           ka_text *text, ka_error *error)
{
    ka_strings command = {0}, env = {0};
    ka_strings_printf(&command, "%s%sobjdump", processor ? processor : "",
                      processor ? "-linux-gnu-" : "");
    ka_strings_add_words(&command,
                         "--disassemble --line-numbers --no-show-raw-insn --section=.text", NULL);
    ka_strings_add(&command, library);
    ka_environment_with(&env, "LC_ALL", "C");
    reader r = {0};
    ka_process process = {
        {command.items, .env = env.items}, TIMEOUT_S, true, read_output, &r, unwanted};
    ka_code code =
        command.failed || env.failed ? ka_fail_memory(error) : ka_process_run(&process, error);
    if (code == KA_OK && (process.status || r.text.failed))
        code = ka_fail(error, KA_SYSTEM, "objdump cannot read the build");
    *text = r.text;
    ka_process_free(&process);
    ka_strings_free(&command);
    ka_strings_free(&env);
    return code;
}

ka_code ka_listing_of_build(ka_listing *listing, const char *library, const char *processor,
                            const atomic_bool *unwanted, ka_error *error)
{
    char path[PATH_MAX];
    ka_text text = {0};
    ka_format(path, sizeof path, "%s.lines", library);
    ka_code code = KA_OK;
    if (ka_file_read(path, LIMIT_BYTES, &text, NULL) != KA_OK) {
        ka_text_free(&text);
        code = disassemble(library, processor, unwanted, &text, error);
        if (code == KA_OK)
            ka_file_write(path, ka_text_string(&text), text.length, NULL);
    }
    if (code == KA_OK)
        code = ka_listing_parse(listing, ka_text_string(&text), error);
    ka_text_free(&text);
    return code;
}

const ka_listed_line *ka_listing_find(const ka_listing *listing, uint32_t block)
{
    int low = 0, high = listing->count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (listing->lines[middle].block < block)
            low = middle + 1;
        else
            high = middle;
    }
    return low < listing->count && listing->lines[low].block == block ? &listing->lines[low] : NULL;
}

void ka_listing_free(ka_listing *listing)
{
    ka_strings_free(&listing->files);
    free(listing->lines);
    *listing = (ka_listing){0};
}
