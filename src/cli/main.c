/* Finds the command, and turns the rest of the line into its settings and operands. */
#include "base/cpu.h"
#include "base/depot.h"
#include "base/warm.h"
#include "cli/command.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* How many words of `words` spell the command's name: 0 if they do not. */
static int words_matched(const ka_command *command, char **words)
{
    size_t first = strcspn(command->name, " ");
    if (strlen(words[0]) != first || strncmp(words[0], command->name, first) != 0)
        return 0;
    if (!command->name[first])
        return 1;
    return words[1] && strcmp(words[1], command->name + first + 1) == 0 ? 2 : 0;
}

static bool is_family(const char *word)
{
    size_t length = strlen(word);
    for (const ka_command *const *command = ka_commands; *command; command++)
        if (strncmp((*command)->name, word, length) == 0 && (*command)->name[length] == ' ')
            return true;
    return false;
}

static int list_commands(const char *family, int status)
{
    ka_text text = {0};
    ka_cli_list_commands(&text, family);
    if (status == KA_EXIT_PASS)
        return ka_cli_print_text(&text, status);
    fputs(ka_text_string(&text), stderr);
    ka_text_free(&text);
    return status;
}

static int no_such_command(const ka_invocation *invocation, char **words)
{
    bool family = is_family(words[0]);
    if (family && (!words[1] || asks_for_help(words[1])))
        return list_commands(words[0], words[1] ? KA_EXIT_PASS : KA_EXIT_ERROR);
    char typed[128];
    ka_format(typed, sizeof typed, "%s%s%s", words[0], family ? " " : "", family ? words[1] : "");
    ka_suggestion near = {.typed = typed};
    for (const ka_command *const *command = ka_commands; *command; command++)
        if ((*command)->summary)
            ka_suggestion_offer(&near, (*command)->name);
    ka_error error;
    ka_error_set(&error, KA_INVALID, "unknown command '%s'%s", typed,
                 near.best ? ka_suggestion_hint(&near, "") : "; 'kassay --help' lists them");
    return ka_cli_fail(invocation, &error);
}

/* Reads the option at *words, and steps over its value if that is the next word. */
static ka_code parse_option(ka_settings *settings, char ***words, ka_error *error)
{
    const char *flag = **words + strspn(**words, "-");
    size_t length = strcspn(flag, "=");
    char name[128];
    ka_format(name, sizeof name, "%.*s", (int)length, flag);
    const ka_option *option = ka_option_find(settings->groups, name);
    const char *value = flag[length] ? flag + length + 1 : NULL;
    if (!value && option && option->value && (*words)[1])
        value = *++*words;
    return ka_settings_add(settings, name, value, error);
}

static ka_code parse(const ka_command *command, char **words, ka_invocation *invocation,
                     ka_error *error)
{
    for (bool options = true; *words; words++) {
        if (!options || (*words)[0] != '-' || !(*words)[1])
            ka_strings_add(&invocation->operands, *words);
        else if (strcmp(*words, "--") == 0)
            options = false;
        else if (strcmp(*words, "--json") != 0)
            KA_TRY(parse_option(&invocation->settings, &words, error));
    }
    if (invocation->operands.failed)
        return ka_fail_memory(error);
    int count = invocation->operands.count;
    if (count < command->least_operands)
        return ka_fail(error, KA_INVALID, "too few arguments; usage: kassay %s %s [options]",
                       command->name, command->operands);
    if (invocation->operands.items && count > command->most_operands)
        return ka_fail(error, KA_INVALID, "unexpected argument '%s'; usage: kassay %s %s [options]",
                       invocation->operands.items[command->most_operands], command->name,
                       command->operands);
    return KA_OK;
}

static int run(const ka_command *command, char **words, ka_invocation *invocation, bool help)
{
    if (help && command->summary) {
        ka_text text = {0};
        ka_cli_describe_command(&text, command);
        return ka_cli_print_text(&text, KA_EXIT_PASS);
    }
    static const ka_option_group *const no_groups[] = {NULL};
    invocation->settings.groups = command->groups ? command->groups : no_groups;
    ka_error error;
    ka_warm_begin();
    int status =
        ka_cpu_check_cap(&error) == KA_OK && parse(command, words, invocation, &error) == KA_OK
            ? command->run(invocation)
            : ka_cli_fail(invocation, &error);
    ka_warm_end();
    ka_settings_free(&invocation->settings);
    ka_strings_free(&invocation->operands);
    return status;
}

int main(int argc, char **argv)
{
    /* A limit on file size then comes as an error, which can be explained. */
    signal(SIGXFSZ, SIG_IGN);
    ka_depot_join();
    if (argc < 2)
        return list_commands("", KA_EXIT_ERROR);
    if (strcmp(argv[1], "--version") == 0)
        return printf("kassay %s\n", ka_version()) < 0 ? KA_EXIT_ERROR : KA_EXIT_PASS;
    bool help = asks_for_help(argv[1]) || strcmp(argv[1], "help") == 0;
    char **words = argv + 1 + help;
    if (!*words)
        return list_commands("", KA_EXIT_PASS);

    const char *no_colour = getenv("NO_COLOR");
    ka_invocation invocation = {
        .argv = argv,
        .colour = isatty(STDOUT_FILENO) && !(no_colour && *no_colour),
    };
    for (char **word = words; *word && strcmp(*word, "--") != 0; word++) {
        invocation.json |= strcmp(*word, "--json") == 0;
        help |= asks_for_help(*word);
    }
    for (const ka_command *const *command = ka_commands; *command; command++) {
        int matched = words_matched(*command, words);
        if (matched)
            return run(*command, words + matched, &invocation, help);
    }
    return no_such_command(&invocation, words);
}
