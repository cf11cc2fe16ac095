/** What a command is, and what all of them do alike. */
#ifndef KA_CLI_COMMAND_H
#define KA_CLI_COMMAND_H

#include "base/settings.h"
#include "report/json.h"

enum { KA_EXIT_PASS = 0, KA_EXIT_FAIL = 1, KA_EXIT_ERROR = 2 };

typedef struct ka_invocation {
    ka_settings settings;
    ka_strings operands; /**< the arguments that are not options */
    bool json, colour;
    char *const *argv; /**< the whole command line */
} ka_invocation;

typedef struct ka_command {
    const char *name;     /**< one word, or two for a subcommand: "sim run" */
    const char *operands; /**< as the usage line shows them */
    int least_operands, most_operands;
    const char *summary; /**< NULL hides the command */
    const char *example;
    const char *const *first;              /**< the flags that --help opens with, then NULL */
    const ka_option_group *const *groups;  /**< NULL-terminated; --json and --help are implied */
    int (*run)(ka_invocation *invocation); /**< returns the exit status */
} ka_command;

/** Every command, in the order of --help, then NULL. */
extern const ka_command *const ka_commands[];

/* Each of these returns the exit status: `status`, unless the output could not be written. */
/** Prints and frees `text`. */
int ka_cli_print_text(ka_text *text, int status);
/** Prints and releases `result`. */
int ka_cli_print_json(json_t *result, int status);
/** Reports the error in the form that the invocation asked for. */
int ka_cli_fail(const ka_invocation *invocation, const ka_error *error);

/** Lists the commands that start with the word `family`, or all of them for "". */
void ka_cli_list_commands(ka_text *text, const char *family);
void ka_cli_describe_command(ka_text *text, const ka_command *command);

#endif
