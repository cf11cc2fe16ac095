/** What a process is told to do to itself before it runs a kernel's code: a list of words, each
 * KEY=VALUE. They fit a command line, and need no open file, so a fork can follow them too. */
#ifndef KA_SANDBOX_RULES_H
#define KA_SANDBOX_RULES_H

#include "base/text.h"

#include <string.h>

#define KA_RULE_MARK "mark="     /* its keeper's */
#define KA_RULE_CLAIMS "claims=" /* its keeper's folder */
#define KA_RULE_ENV "env="       /* NAME=VALUE sets a variable, and NAME alone removes it */
/* The rest are the sandbox's. */
#define KA_RULE_CONFINE "confine=" /* turns it on; closes the open files from this number on */
#define KA_RULE_WRITE "write="     /* a folder that it may do anything in */
#define KA_RULE_READ "read="       /* a file or folder that it may read and run */
#define KA_RULE_LIST "list="       /* a folder whose names it may list */
#define KA_RULE_TOOLS "tools="     /* as "read=", but for any hidden folder inside */
#define KA_RULE_HIDE "hide="

/** The value, if the word has that key, and otherwise NULL. */
static inline const char *ka_rule_value(const char *word, const char *key)
{
    return strncmp(word, key, strlen(key)) == 0 ? word + strlen(key) : NULL;
}

#endif
