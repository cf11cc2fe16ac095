/** One cell of a table, as programs and spreadsheets spell numbers. */
#ifndef KA_FORMATS_NUMERAL_H
#define KA_FORMATS_NUMERAL_H

#include "base/common.h"

enum { KA_MAX_NUMERAL = 2048 };

typedef enum ka_numeral_kind {
    KA_NUMERAL_NONE,
    KA_NUMERAL_INTEGER, /**< its value is in `plain` */
    KA_NUMERAL_REAL,
    KA_NUMERAL_OVERFLOW
} ka_numeral_kind;

typedef struct ka_numeral {
    ka_numeral_kind kind;
    double value;
    char plain[KA_MAX_NUMERAL]; /**< without grouping, and with a decimal point */
    size_t length;
    char mark;     /**< the decimal mark that it has or implies; 0 if neither */
    bool doubtful; /**< that mark could as well be grouping thousands, as in 1,234 */
} ka_numeral;

/** `mark` is the file's decimal mark, or 0 if that is not known. */
void ka_numeral_read(const char *text, const char *end, char mark, ka_numeral *numeral);
/** Whether a cell that is no number was probably meant as one, or as a missing one. */
bool ka_numeral_resembles(const char *text, const char *end);
/** The length of the space at `at`, which may be a no-break or thin one; 0 if there is none. */
int ka_space_length(const char *at, const char *end);

#endif
