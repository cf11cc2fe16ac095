/** Integer expressions over named sizes: + - * / % and parentheses, as C evaluates them. */
#ifndef KA_OPS_EXPR_H
#define KA_OPS_EXPR_H

#include "base/common.h"

enum { KA_EXPR_STEPS = 23, KA_NAME_SIZE = 32 };

/** In postfix order. An action is an operator, '#' for a number, '.' for the bits of an f32 or
 * '$' for a name's index. */
typedef struct ka_expr {
    uint8_t count;
    char actions[KA_EXPR_STEPS];
    int32_t operands[KA_EXPR_STEPS];
} ka_expr;

/** Gives a name's index into the values that ka_expr_value() will get, or an error. */
typedef ka_code ka_expr_lookup(void *context, const char *name, int *index, ka_error *error);

/** Reads one expression and leaves `*text` at the first character that cannot continue it. */
ka_code ka_expr_parse(const char **text, ka_expr_lookup *lookup, void *context, ka_expr *expr,
                      ka_error *error);
/** False on overflow or a division by zero. */
bool ka_expr_value(const ka_expr *expr, const int64_t *values, int64_t *result);
/** The index, if the expression is a bare name; else -1. */
int ka_expr_name(const ka_expr *expr);
bool ka_expr_uses(const ka_expr *expr, int index);

/** Reads the whole text as a condition, which may also hold comparisons, && and ||, and negative
 * and real numbers. Only ka_condition_unmet() evaluates one. */
ka_code ka_condition_parse(const char *text, ka_expr_lookup *lookup, void *context, ka_expr *expr,
                           ka_error *error);

/** The two operands of each comparison and remainder that an evaluation met. */
typedef struct ka_operands {
    int count;
    unsigned zeros; /**< bit i: pair i gave false, or no remainder */
    double pairs[KA_EXPR_STEPS][2];
} ka_operands;

/** How many of its comparisons would have to change for it to hold, so 0 if it does. Bit i of
 * `reals` says that values[i] is no integer, and so divides without truncating. A comparison with a
 * quotient by zero is false. `met` may be NULL. */
int ka_condition_unmet(const ka_expr *expr, const double *values, unsigned reals, ka_operands *met);

/** Copies the C identifier at `*text` and steps over it. False if there is none, or it is too
 * long. */
bool ka_name_read(const char **text, char name[KA_NAME_SIZE]);
void ka_blanks_skip(const char **text);

#endif
