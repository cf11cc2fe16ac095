#include "validate/starter.h"

#include "base/file.h"
#include "report/json.h"
#include "validate/addition.h"
#include "validate/config.h"

#include <string.h>
#include <sys/stat.h>

static const char preamble[] =
    "# 'kassay validate' reads this. A kernel's keys are the long flags of 'kassay check' and\n"
    "# 'kassay bench'. Paths and commands start from this file's folder.\n"
    "# 'require-speedup: 1.5' fails a kernel that is not surely that much faster. 'sweep' gives "
    "the\n"
    "# sizes to time; 'set' also keeps the check to that one size.\n"
    "\n"
    "# style: {check: make checkstyle, fix: make format}\n"
    "# test: make test\n"
    "# repair: ./fix-kernel.sh\n"
    "\n"
    "kernels:\n";

static const char example_entry[] =
    "  - name: matmul\n"
    "    source: kassay_example.c  # a glob, such as \"kernels/*.c\", makes a kernel of each file\n"
    "    op: matmul                # 'kassay ops' lists them\n"
    "    call: \"matmul_by_rows(a, b, out, M, N, K)\"\n"
    "    baseline: \"matmul_plain(a, b, out, M, N, K)\"\n"
    "    sweep: {N: [64, 256, 1024], M: [32], K: [64]}\n";

static const char example_source[] =
    "/* From 'kassay init': two ways to multiply row-major matrices. Replace it with your own. */\n"
    "\n"
    "void matmul_plain(const float *a, const float *b, float *out, long m, long n, long k)\n"
    "{\n"
    "    for (long row = 0; row < m; row++) {\n"
    "        for (long column = 0; column < n; column++) {\n"
    "            float sum = 0;\n"
    "            for (long i = 0; i < k; i++)\n"
    "                sum += a[row * k + i] * b[i * n + column];\n"
    "            out[row * n + column] = sum;\n"
    "        }\n"
    "    }\n"
    "}\n"
    "\n"
    "void matmul_by_rows(const float *a, const float *b, float *out, long m, long n, long k)\n"
    "{\n"
    "    for (long row = 0; row < m; row++, out += n) {\n"
    "        for (long column = 0; column < n; column++)\n"
    "            out[column] = 0;\n"
    "        for (long i = 0; i < k; i++)\n"
    "            for (long column = 0; column < n; column++)\n"
    "                out[column] += a[row * k + i] * b[i * n + column];\n"
    "    }\n"
    "}\n";

/* Releases `values`; a single one needs no list. */
static void add_key(json_t *kernel, const char *key, json_t *values)
{
    if (json_array_size(values))
        json_object_set(kernel, key,
                        json_array_size(values) == 1 ? json_array_get(values, 0) : values);
    json_decref(values);
}

static json_t *describe_kernel(const ka_strings *files, const ka_settings *settings)
{
    json_t *kernel = json_object();
    add_key(kernel, "source", ka_json_strings(files));
    for (int i = 0; i < settings->count; i++) {
        const ka_option *option = settings->items[i].option;
        json_t *values = json_array();
        ka_strings all = ka_settings_all(settings, option->name);
        for (int j = option->traits & KA_OPTION_REPEATS ? 0 : all.count - 1; j < all.count; j++) {
            const char *value = all.items[j];
            json_array_append_new(values, option->value ? ka_json_string(value)
                                                        : json_boolean(strcmp(value, "true") == 0));
        }
        add_key(kernel, option->name, values);
    }
    return kernel;
}

static bool exists(const char *path)
{
    struct stat about;
    return lstat(path, &about) == 0;
}

static ka_code save(const char *path, const char *text, ka_strings *written, ka_error *error)
{
    ka_strings_add(written, path);
    return ka_file_write(path, text, strlen(text), error);
}

static ka_code count_kernels(const ka_text *text, int *count, ka_error *error)
{
    ka_config config = {0};
    ka_code code = text->failed ? ka_fail_memory(error)
                                : ka_config_parse(&config, ka_text_string(text), text->length,
                                                  KA_CONFIG_NAME, error);
    *count = config.count;
    ka_config_free(&config);
    return code;
}

/* The file is replaced only by one that reads, and that has more kernels. */
static ka_code add_to_file(const json_t *kernel, ka_strings *written, ka_error *error)
{
    ka_text before = {0}, after = {0};
    int counts[2] = {0};
    ka_code code = ka_file_read(KA_CONFIG_NAME, KA_CONFIG_LIMIT_BYTES, &before, error);
    if (code == KA_OK)
        code = ka_yaml_append_kernel(&after, &before, KA_CONFIG_NAME, kernel, error);
    if (code == KA_OK && count_kernels(&before, &counts[0], NULL) != KA_OK)
        counts[0] = 0;
    if (code == KA_OK && (code = count_kernels(&after, &counts[1], error)) != KA_OK)
        ka_error_prefix(error, "nothing was added");
    if (code == KA_OK && counts[1] <= counts[0])
        code =
            ka_fail(error, KA_INVALID, "cannot find where the kernels of %s end", KA_CONFIG_NAME);
    if (code == KA_OK)
        code = save(KA_CONFIG_NAME, after.data, written, error);
    ka_text_free(&before);
    ka_text_free(&after);
    return code;
}

static ka_code start_file(const json_t *kernel, ka_strings *written, ka_error *error)
{
    static const char example[] = "kassay_example.c";
    bool own = json_object_size(kernel);
    if (exists(KA_CONFIG_NAME))
        return ka_fail(error, KA_INVALID, "%s exists already; %s", KA_CONFIG_NAME,
                       own ? "--add puts the kernel in it" : "move it away first");
    if (!own && exists(example))
        return ka_fail(error, KA_INVALID, "%s exists already; move it away first", example);
    ka_text text = {0};
    ka_text_printf(&text, "%s%s", preamble, own ? "" : example_entry);
    ka_yaml_add_kernel(&text, kernel, 2, "\n");
    ka_code code = count_kernels(&text, &(int){0}, error);
    if (code == KA_OK)
        code = save(KA_CONFIG_NAME, text.data, written, error);
    if (code == KA_OK && !own)
        code = save(example, example_source, written, error);
    ka_text_free(&text);
    return code;
}

ka_code ka_starter_write(const ka_strings *files, const ka_settings *settings, bool adding,
                         ka_strings *written, ka_error *error)
{
    bool own = files->count || settings->count, appends = adding && exists(KA_CONFIG_NAME);
    /* The file's defaults may hold the operator. */
    bool described = ka_settings_get(settings, "op") || ka_settings_get(settings, "signature") ||
                     ka_settings_get(settings, "problem") || (appends && own);
    if ((own || adding) && !described)
        return ka_fail(error, KA_INVALID,
                       "describe the kernel as for 'kassay check', with --op and --call; or give "
                       "no arguments, for an example");
    json_t *kernel = describe_kernel(files, settings);
    ka_code code = !kernel ? ka_fail_memory(error)
                           : (appends ? add_to_file : start_file)(kernel, written, error);
    json_decref(kernel);
    return code;
}
