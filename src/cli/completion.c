/* Completion scripts for bash, zsh and fish. Each completes commands, a command's options, the
 * operators after --op, and file names wherever else they could be wanted. */
#include "cli/describe.h"
#include "ops/op.h"

#include <string.h>

typedef void option_writer(ka_text *text, const ka_command *command, const ka_option *option);

static void add_options(ka_text *text, const ka_command *command, option_writer *write)
{
    const ka_option_group *group;
    for (int i = 0; (group = ka_cli_option_group(command, i)); i++)
        for (const ka_option *option = group->options; option->name; option++)
            write(text, command, option);
}

static void add_ops(ka_text *text)
{
    for (const ka_op *const *op = ka_ops; *op; op++)
        ka_text_printf(text, "%s%s", op == ka_ops ? "" : " ", (*op)->name);
}

static bool takes_op(const ka_option *option)
{
    return strcmp(option->name, "op") == 0;
}

static bool lists_ops(const ka_command *command)
{
    return strcmp(command->name, "ops") == 0;
}

/* The listed command after `command`, which is NULL to start. */
static const ka_command *next_listed(const ka_command *command)
{
    const ka_command *const *at = ka_commands;
    while (command && *at++ != command)
        continue;
    while (*at && !(*at)->summary)
        at++;
    return *at;
}

/* bash and zsh share this: with `typed` holding the words before the cursor, each followed by a
 * space, it collects the words that can come next in a command's name. */
static void add_command_words(ka_text *text)
{
    ka_text_add(text, "    for name in");
    for (const ka_command *command = NULL; (command = next_listed(command));)
        ka_text_printf(text, " '%s'", command->name);
    ka_text_add(text, "; do\n"
                      "        [[ $name == \"$typed\"* ]] || continue\n"
                      "        name=${name#\"$typed\"}\n"
                      "        offered=\"$offered ${name%% *}\"\n"
                      "    done\n");
}

static void add_bash_flag(ka_text *text, const ka_command *command, const ka_option *option)
{
    (void)command;
    ka_text_printf(text, " --%s", option->name);
}

void ka_cli_write_bash_completion(ka_text *text)
{
    ka_text_add(text, "# bash completion for kassay. Where it offers nothing, bash offers files.\n"
                      "_kassay() {\n"
                      "    local word=${COMP_WORDS[COMP_CWORD]} last=${COMP_WORDS[COMP_CWORD-1]}\n"
                      "    local typed= offered= flags= name\n"
                      "    [[ $word == = ]] && word=\n"
                      "    [[ $last == = ]] && last=${COMP_WORDS[COMP_CWORD-2]}\n"
                      "    for name in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
                      "        typed=\"$typed$name \"\n"
                      "    done\n");
    add_command_words(text);
    ka_text_add(text, "    case $typed in\n    '') flags='--help --version' ;;\n");
    for (const ka_command *command = NULL; (command = next_listed(command));) {
        ka_text_printf(text, "    '%s '*) flags='", command->name);
        add_options(text, command, add_bash_flag);
        ka_text_add(text, "' ;;\n");
    }
    ka_text_add(text, "    esac\n    [[ $last == --op || $typed == 'ops ' ]] && offered='");
    add_ops(text);
    ka_text_add(text, "'\n"
                      "    [[ $word == -* ]] && offered=$flags\n"
                      "    mapfile -t COMPREPLY < <(compgen -W \"$offered\" -- \"$word\")\n"
                      "}\n"
                      "complete -o default -F _kassay kassay\n");
}

/* Adds `string` for the inside of single quotes, with a backslash before each of `special`. */
static void add_quoted(ka_text *text, const char *string, const char *special)
{
    for (; *string; string++) {
        if (strchr(special, *string))
            ka_text_add(text, "\\");
        ka_text_add_bytes(text, *string == '\'' ? "'\\''" : string, *string == '\'' ? 4 : 1);
    }
}

static void add_zsh_option(ka_text *text, const ka_command *command, const ka_option *option)
{
    (void)command;
    ka_text_printf(text, " \\\n            '%s--%s%s[",
                   option->traits & KA_OPTION_REPEATS ? "*" : "", option->name,
                   option->value ? "=" : "");
    add_quoted(text, option->help, "\\[]:");
    ka_text_add(text, "]");
    if (option->value) {
        ka_text_add(text, ":");
        add_quoted(text, option->value, "\\:");
        ka_text_add(text, takes_op(option)                  ? ":($ops)"
                          : option->traits & KA_OPTION_PATH ? ":_files"
                                                            : ": ");
    }
    ka_text_add(text, "'");
}

void ka_cli_write_zsh_completion(ka_text *text)
{
    ka_text_add(text, "#compdef kassay\n"
                      "_kassay() {\n"
                      "    local typed= offered= name\n"
                      "    local -a ops=(");
    add_ops(text);
    ka_text_add(text, ")\n"
                      "    (( CURRENT > 2 )) && typed=\"${words[2,CURRENT-1]} \"\n");
    add_command_words(text);
    ka_text_add(text, "    case $typed in\n");
    for (const ka_command *command = NULL; (command = next_listed(command));) {
        int length = strchr(command->name, ' ') ? 2 : 1;
        ka_text_printf(text,
                       "    '%s '*)\n"
                       "        shift %d words; (( CURRENT -= %d ))\n"
                       "        _arguments '%s'",
                       command->name, length, length,
                       lists_ops(command) ? "1:operator:($ops)" : "*:file:_files");
        add_options(text, command, add_zsh_option);
        ka_text_add(text, " ;;\n");
    }
    ka_text_add(text, "    *) compadd -- ${=offered} ;;\n"
                      "    esac\n"
                      "}\n"
                      "_kassay \"$@\"\n");
}

static void add_fish_help(ka_text *text, const char *help)
{
    ka_text_add(text, " -d '");
    add_quoted(text, help, "\\");
    ka_text_add(text, "'\n");
}

static void add_fish_option(ka_text *text, const ka_command *command, const ka_option *option)
{
    ka_text_printf(text, "complete -c kassay -n '__kassay_typed \"%s *\"' -l %s%s", command->name,
                   option->name,
                   !option->value                    ? ""
                   : takes_op(option)                ? " -x -a '(__kassay_ops)'"
                   : option->traits & KA_OPTION_PATH ? " -r"
                                                     : " -x");
    add_fish_help(text, option->help);
}

void ka_cli_write_fish_completion(ka_text *text)
{
    ka_text_add(text, "# fish completion for kassay.\n"
                      "function __kassay_typed\n"
                      "    set -l words (commandline -opc)\n"
                      "    string match -q -- \"kassay $argv\" (string join ' ' -- kassay "
                      "$words[2..] '')\n"
                      "end\n"
                      "function __kassay_ops\n"
                      "    printf '%s\\n' ");
    add_ops(text);
    ka_text_add(text, "\nend\n"
                      "complete -c kassay -n '__kassay_typed \"ops \"' -f -a '(__kassay_ops)'\n");
    for (const ka_command *command = NULL; (command = next_listed(command));) {
        const char *name = command->name, *space = strchr(name, ' ');
        int family = space ? (int)(space - name) : 0;
        if (space)
            ka_text_printf(text, "complete -c kassay -n '__kassay_typed \"\"' -f -a %.*s\n", family,
                           name);
        ka_text_printf(text, "complete -c kassay -n '__kassay_typed \"%.*s\"' -f -a %s",
                       space ? family + 1 : 0, name, space ? space + 1 : name);
        add_fish_help(text, command->summary);
        add_options(text, command, add_fish_option);
    }
}
