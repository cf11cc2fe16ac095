#include "base/file.h"
#include "sandbox/rules.h"
#include "target/cell.h"

static void add_all(ka_strings *to, char *const *words)
{
    for (; words && *words; words++)
        ka_strings_add(to, *words);
}

/* The cache holds every kernel's builds; it may read those that kassay hands it. */
static void allow_builds(const ka_kernel_cell *cell, char *const *argv, ka_strings *rules)
{
    char builds[PATH_MAX];
    const char *run = cell->keeper.folder;
    ka_format(builds, sizeof builds, "%.*sbuilds/", (int)(ka_path_name(run) - run), run);
    for (; *argv; argv++)
        if (ka_rule_value(*argv, builds))
            ka_strings_printf(rules, KA_RULE_READ "%s", *argv);
}

void ka_cell_add_rules(const ka_kernel_cell *cell, int shared_count, ka_strings *rules)
{
    add_all(rules, cell->rules.items);
    if (cell->sandboxed)
        ka_strings_printf(rules, KA_RULE_CONFINE "%d", KA_FIRST_SHARED_FILE + shared_count);
    rules->failed |= cell->rules.failed;
}

void ka_cell_wrap(const ka_kernel_cell *cell, const char *program, int shared_count,
                  const char *folder, char *const *argv, ka_strings *command)
{
    char self[PATH_MAX];
    if (cell && cell->sandboxed) {
        ka_strings_add(command, program ? program : ka_own_program(self));
        add_all(command, (char *[]){"confine", "--", NULL});
        ka_cell_add_rules(cell, shared_count, command);
        if (folder)
            ka_strings_printf(command, KA_RULE_WRITE "%s", folder);
        ka_strings_printf(command, KA_RULE_READ "%s", argv[0]);
        allow_builds(cell, argv, command);
        ka_strings_add(command, "--");
    }
    add_all(command, argv);
}
