/* kassay sim starter and image. With --json, what they write is still a program or a memory. */
#include "base/file.h"
#include "cli/sim_request.h"
#include "vliw/names.h"

/* Adds the file's JSON; with `members`, in a form that can sit inside an object. */
typedef ka_code writer(ka_text *text, const ka_vliw_workload *workload, bool members,
                       ka_error *error);

static ka_code write_starter(ka_text *text, const ka_vliw_workload *workload, bool members,
                             ka_error *error)
{
    ka_text_add(text, members ? "" : "{");
    KA_TRY(ka_vliw_starter_write(text, workload, error));
    ka_text_add(text, members ? "" : "}");
    return KA_OK;
}

static ka_code write_image(ka_text *text, const ka_vliw_workload *workload, bool members,
                           ka_error *error)
{
    ka_vliw_words image = {0};
    KA_TRY(ka_vliw_image_make(workload, &image, error));
    ka_text_add(text, members ? "\"memory\": [" : "[");
    ka_vliw_add_values(text, image.items, image.count);
    ka_text_add(text, "]");
    free(image.items);
    return KA_OK;
}

static ka_code produce(const ka_invocation *invocation, writer *write, const char *path,
                       ka_text *text, ka_error *error)
{
    ka_vliw_workload workload = ka_vliw_standard_workload;
    KA_TRY(ka_sim_read_workload(&invocation->settings, &workload, error));
    bool wrapped = invocation->json && !path;
    if (wrapped)
        ka_text_printf(text, "{\"format_version\": %d, \"verdict\": \"pass\", ", KA_FORMAT_VERSION);
    KA_TRY(write(text, &workload, wrapped, error));
    ka_text_add(text, wrapped ? "}\n" : "\n");
    if (text->failed)
        return ka_fail_memory(error);
    return path ? ka_file_write(path, text->data, text->length, error) : KA_OK;
}

static int write_file(const ka_invocation *invocation, writer *write)
{
    const char *path = ka_settings_get(&invocation->settings, "out");
    ka_error error;
    ka_text text = {0};
    ka_code code = produce(invocation, write, path, &text, &error);
    if (code == KA_OK && !path)
        return ka_cli_print_text(&text, KA_EXIT_PASS);
    ka_text_free(&text);
    if (code != KA_OK)
        return ka_cli_fail(invocation, &error);
    if (!invocation->json)
        return KA_EXIT_PASS;
    json_t *result = ka_json_result("pass");
    json_object_set_new(result, "out", ka_json_string(path));
    return ka_cli_print_json(result, KA_EXIT_PASS);
}

static int starter(ka_invocation *invocation)
{
    return write_file(invocation, write_starter);
}

static int image(ka_invocation *invocation)
{
    return write_file(invocation, write_image);
}

static const ka_option_group output_options = {
    "Destination",
    (const ka_option[]){{"out", "FILE", "write there, not to standard output", KA_OPTION_PATH},
                        {NULL}}};

static const ka_option_group *const groups[] = {&ka_sim_workload_options, &output_options, NULL};

const ka_command ka_command_sim_starter = {
    .name = "sim starter",
    .operands = "",
    .summary = "Write the workload's naive starter program",
    .example = "kassay sim starter --rounds 8 --batch 64 --out starter.json",
    .groups = groups,
    .run = starter,
};

const ka_command ka_command_sim_image = {
    .name = "sim image",
    .operands = "",
    .summary = "Write a memory image of the workload",
    .example = "kassay sim image --height 4 --rounds 8 --batch 64 --out image.json",
    .groups = groups,
    .run = image,
};
