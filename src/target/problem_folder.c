#include "target/problem_folder.h"

#include "base/file.h"
#include "formats/tree.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LIMIT_BYTES = 64 << 20, TASK_LIMIT_BYTES = 1 << 20 };
/* An alias can make a short file a vast tree, or a circle. */
enum { MOST_NODES = 20000, MOST_DEPTH = 16 };
/* FlashInfer-Bench's paths start at the top of its data set, and SOL-ExecBench's above that. */
enum { MOST_CLIMBS = 4 };

bool ka_problem_is_folder(const char *path)
{
    struct stat about;
    return path && stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

static json_t *convert(yaml_document_t *document, int index, int depth, int *nodes_left)
{
    const yaml_node_t *node = yaml_document_get_node(document, index);
    if (!node || depth > MOST_DEPTH || --*nodes_left < 0)
        return NULL;
    if (node->type == YAML_SCALAR_NODE)
        return json_string((const char *)node->data.scalar.value);
    bool listed = node->type == YAML_SEQUENCE_NODE, whole = true;
    json_t *json = listed ? json_array() : json_object();
    if (listed) {
        for (const yaml_node_item_t *item = node->data.sequence.items.start;
             whole && item < node->data.sequence.items.top; item++)
            whole = !json_array_append_new(json, convert(document, *item, depth + 1, nodes_left));
    } else {
        for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
             whole && pair < node->data.mapping.pairs.top; pair++) {
            json_t *key = convert(document, pair->key, depth + 1, nodes_left);
            whole = !json_object_set_new(json, json_string_value(key),
                                         convert(document, pair->value, depth + 1, nodes_left));
            json_decref(key);
        }
    }
    if (!whole)
        json_decref(json);
    return whole ? json : NULL;
}

json_t *ka_task_parse(const char *text, size_t size, const char *label, ka_error *error)
{
    ka_tree tree = {label, error};
    const yaml_node_t *root;
    if (ka_tree_load(&tree, text, size, &root) != KA_OK)
        return NULL;
    json_t *task = convert(&tree.document, 1, 0, &(int){MOST_NODES});
    ka_tree_free(&tree);
    if (!task)
        ka_error_set(error, KA_INVALID, "%s is empty, or has more than %d values or %d levels",
                     label, MOST_NODES, MOST_DEPTH);
    return task;
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static ka_code read_task(const char *folder, const char *path, json_t *layout, ka_strings *files,
                         ka_error *error)
{
    static const char *const wanted[] = {"tests", "benchmarks", "multi_gpu"};
    ka_text text = {0};
    json_t *task = NULL, *kept = json_object(), *modules = json_object(), *file;
    ka_code code = ka_file_read(path, TASK_LIMIT_BYTES, &text, error);
    if (code == KA_OK && !(task = ka_task_parse(ka_text_string(&text), text.length, path, error)))
        code = KA_INVALID;
    ka_strings_add(files, path);
    for (int i = 0; i < KA_COUNT(wanted); i++)
        json_object_set(kept, wanted[i], json_object_get(task, wanted[i]));
    size_t index;
    json_array_foreach (json_object_get(task, "files"), index, file) {
        char module[PATH_MAX];
        const char *name = text_of(file, "name"), *source = text_of(file, "source");
        if (*source == '@' || strcmp(name, "eval.py") == 0 || !ka_path_is_among(name, "py ") ||
            ka_path_join(module, folder, source, NULL) != KA_OK)
            continue;
        json_object_set_new(modules, name, json_string(module));
        ka_strings_add(files, module);
    }
    if (code == KA_OK && !json_object_get(modules, "reference.py"))
        code = ka_fail(error, KA_INVALID, "%s: its 'files' have no reference.py", path);
    json_object_set_new(layout, "task", kept);
    json_object_set_new(layout, "modules", modules);
    json_decref(task);
    ka_text_free(&text);
    return code;
}

/* FOLDER/KIND/NAME.EXTENSION, or one folder further down, where the operator's type comes between.
 */
static bool find_in_set(const char *folder, const char *kind, const char *name,
                        const char *extension, char path[PATH_MAX])
{
    ka_text pattern = {0};
    for (const char *at = folder; *at; at++)
        ka_text_printf(&pattern, "%s%c", strchr("*?[{\\", *at) ? "\\" : "", *at);
    ka_text_printf(&pattern, "/%s/{,*/}%s.%s", kind, name, extension);
    glob_t found = {0};
    bool any = glob(ka_text_string(&pattern), GLOB_BRACE, NULL, &found) == 0;
    if (any)
        ka_format(path, PATH_MAX, "%s", found.gl_pathv[0]);
    globfree(&found);
    ka_text_free(&pattern);
    return any;
}

static ka_code choose_in_set(const char *folder, const char *solution, char definition[PATH_MAX],
                             char workloads[PATH_MAX], ka_error *error)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    ka_text text = {0};
    char name[NAME_MAX];
    ka_code code = ka_file_read(solution, LIMIT_BYTES, &text, error);
    json_t *json = json_loads(ka_text_string(&text), JSON_ALLOW_NUL, NULL);
    ka_format(name, sizeof name, "%s", text_of(json, "definition"));
    json_decref(json);
    ka_text_free(&text);
    KA_TRY(code);
    if (!*name || name[strspn(name, plain)])
        return ka_fail(error, KA_INVALID, "%s is not JSON with the name of a \"definition\"",
                       solution);
    const char *lack = !find_in_set(folder, "definitions", name, "json", definition) ? "definition"
                       : !find_in_set(folder, "workloads", name, "jsonl", workloads) ? "workloads"
                                                                                     : NULL;
    return lack ? ka_fail(error, KA_INVALID, "%s has no %s for %s", folder, lack, name) : KA_OK;
}

/* One that is nowhere is left for Python to complain of, if its workload is ever needed. */
static void find_blob(const char *folder, const char *written, json_t *blobs, ka_strings *files)
{
    char root[PATH_MAX], path[PATH_MAX];
    ka_format(root, sizeof root, "%s", *written == '/' ? "" : folder);
    for (int climbs = 0; climbs <= MOST_CLIMBS; climbs++, ka_append(root, sizeof root, "/..")) {
        if (ka_path_join(path, root, written, NULL) != KA_OK || access(path, R_OK) != 0)
            continue;
        if (!ka_strings_contain(files, path))
            ka_strings_add(files, path);
        *strrchr(path, '/') = '\0';
        ka_format(root, sizeof root, "%.*s", (int)ka_max(ka_path_name(written) - written - 1, 0),
                  written);
        json_object_set_new(blobs, root, json_string(path));
        return;
    }
}

static ka_code read_workloads(const char *folder, const char *path, json_t *layout,
                              ka_strings *files, ka_error *error)
{
    ka_text text = {0};
    json_t *blobs = json_object(), *input;
    ka_code code = ka_file_read(path, LIMIT_BYTES, &text, error);
    char *rest = NULL;
    for (char *line = text.data ? strtok_r(text.data, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        const char *name;
        json_t *json = json_loads(line, 0, NULL), *inner = json_object_get(json, "workload");
        json_object_foreach (json_object_get(inner ? inner : json, "inputs"), name, input)
            if (*text_of(input, "path"))
                find_blob(folder, text_of(input, "path"), blobs, files);
        json_decref(json);
    }
    json_object_set_new(layout, "blobs", blobs);
    ka_text_free(&text);
    return code;
}

static ka_code read_layout(const char *folder, const char *solution, json_t *layout,
                           ka_strings *files, ka_error *error)
{
    char chief[PATH_MAX], workloads[PATH_MAX];
    KA_TRY(ka_path_join(chief, folder, "task.yml", error));
    bool is_task = access(chief, F_OK) == 0;
    if (!ka_path_is_among(solution, is_task ? "py " : "json "))
        return ka_fail(error, KA_INVALID,
                       "--problem %s: a folder with task.yml goes with a .py file, and one with "
                       "definition.json or definitions/ with a .json file",
                       folder);
    if (is_task)
        return read_task(folder, chief, layout, files, error);
    KA_TRY(ka_path_join(chief, folder, "definition.json", error));
    KA_TRY(ka_path_join(workloads, folder, "workload.jsonl", error));
    if (access(chief, F_OK) != 0)
        KA_TRY(choose_in_set(folder, solution, chief, workloads, error));
    ka_strings_add(files, chief);
    ka_strings_add(files, workloads);
    json_object_set_new(layout, "definition", json_string(chief));
    json_object_set_new(layout, "workloads", json_string(workloads));
    return read_workloads(folder, workloads, layout, files, error);
}

ka_code ka_problem_folder_read(const char *folder, const char *solution, json_t **layout,
                               ka_strings *files, ka_error *error)
{
    *layout = json_pack("{s:[], s:s}", "reads", "folder", folder);
    if (!*layout)
        return ka_fail(error, KA_INVALID, "--problem needs a folder whose name is in UTF-8");
    int first = files->count;
    KA_TRY(read_layout(folder, solution, *layout, files, error));
    for (int i = first; i < files->count; i++)
        json_array_append_new(json_object_get(*layout, "reads"), json_string(files->items[i]));
    return files->failed ? ka_fail_memory(error) : KA_OK;
}
