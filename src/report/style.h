/** Emphasis in terminal reports. */
#ifndef KA_REPORT_STYLE_H
#define KA_REPORT_STYLE_H

#include "base/text.h"

typedef enum ka_tone {
    KA_BOLD = 1,
    KA_DIM = 2,
    KA_RED = 31,
    KA_GREEN = 32,
    KA_YELLOW = 33
} ka_tone;

static inline void ka_text_add_toned(ka_text *text, bool colour, ka_tone tone, const char *string)
{
    if (colour)
        ka_text_printf(text, "\033[%dm", tone);
    ka_text_add_printable(text, string);
    if (colour)
        ka_text_add(text, "\033[0m");
}

#endif
