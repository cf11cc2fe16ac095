#include "cli/describe.h"

#include <string.h>

const ka_option_group ka_cli_common_options = {
    "For every command",
    (const ka_option[]){
        {"json", NULL, "print one JSON object and nothing else"},
        {"help", NULL, "show the command's options and an example"},
        {0},
    },
};

const ka_option_group *ka_cli_option_group(const ka_command *command, int index)
{
    int own = 0;
    while (command->groups && command->groups[own])
        own++;
    return index < own ? command->groups[index] : index == own ? &ka_cli_common_options : NULL;
}

void ka_cli_list_commands(ka_text *text, const char *family)
{
    ka_text_add(text, "kassay: is an optimised kernel right, and is it really faster?\n\n"
                      "usage: kassay COMMAND [options]\n\n");
    for (const ka_command *const *command = ka_commands; *command; command++)
        if ((*command)->summary && strncmp((*command)->name, family, strlen(family)) == 0)
            ka_text_printf(text, "  %-13s%s\n", (*command)->name, (*command)->summary);
    ka_text_add(text, "\n'kassay COMMAND --help' gives a command's options and an example.\n"
                      "Exit status: 0 passed, 1 judged and failed, 2 could not judge.\n");
}

static void describe_option(ka_text *text, const ka_option *option)
{
    char flag[96];
    int width =
        ka_format(flag, sizeof flag, "--%s %s", option->name, option->value ? option->value : "");
    if (width > 25)
        ka_text_printf(text, "  %s\n%28s%s\n", flag, "", option->help);
    else
        ka_text_printf(text, "  %-26s%s\n", flag, option->help);
}

void ka_cli_describe_command(ka_text *text, const ka_command *command)
{
    ka_text_printf(text, "usage: kassay %s %s%s[options]\n\n%s\n\nExample:\n  %s\n", command->name,
                   command->operands, *command->operands ? " " : "", command->summary,
                   command->example);
    if (command->first)
        ka_text_add(text, "\nWhat most runs need (all options follow, by subject):\n");
    for (const char *const *name = command->first; name && *name; name++)
        describe_option(text, ka_option_find(command->groups, *name));
    const ka_option_group *group;
    for (int i = 0; (group = ka_cli_option_group(command, i)); i++) {
        ka_text_printf(text, "\n%s:\n", group->title);
        for (const ka_option *option = group->options; option->name; option++)
            describe_option(text, option);
    }
}
