#include "cli/command.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

int ka_cli_print_text(ka_text *text, int status)
{
    if (text->failed) {
        fputs("kassay: out of memory\n", stderr);
        status = KA_EXIT_ERROR;
    } else if (fputs(ka_text_string(text), stdout) < 0 || fflush(stdout) != 0) {
        fprintf(stderr, "kassay: cannot write the result: %s\n", strerror(errno));
        status = KA_EXIT_ERROR;
    }
    ka_text_free(text);
    return status;
}

int ka_cli_print_json(json_t *result, int status)
{
    ka_text text = {0};
    ka_json_write(&text, result);
    json_decref(result);
    return ka_cli_print_text(&text, status);
}

int ka_cli_fail(const ka_invocation *invocation, const ka_error *error)
{
    ka_text text = {0};
    ka_text_add_printable(&text, error->message);
    fprintf(stderr, "kassay: %s\n", text.failed ? "out of memory" : ka_text_string(&text));
    ka_text_free(&text);
    return invocation->json ? ka_cli_print_json(ka_json_error(error), KA_EXIT_ERROR)
                            : KA_EXIT_ERROR;
}
