/** The program's descriptions of itself, made from the command and option tables. */
#ifndef KA_CLI_DESCRIBE_H
#define KA_CLI_DESCRIBE_H

#include "cli/command.h"

/** The options that every command has. */
extern const ka_option_group ka_cli_common_options;

/** The command's own groups in turn, then the common one, then NULL. */
const ka_option_group *ka_cli_option_group(const ka_command *command, int index);

void ka_cli_write_manual(ka_text *text);
void ka_cli_write_bash_completion(ka_text *text);
void ka_cli_write_zsh_completion(ka_text *text);
void ka_cli_write_fish_completion(ka_text *text);

#endif
