#include "ops/expr.h"

#include <stdlib.h>
#include <string.h>

typedef struct parser {
    const char *at;
    ka_expr_lookup *lookup;
    void *context;
    ka_expr *expr;
    ka_error *error;
    int depth;
} parser;

void ka_blanks_skip(const char **text)
{
    *text += strspn(*text, " \t\r\n");
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

bool ka_name_read(const char **text, char name[KA_NAME_SIZE])
{
    size_t length =
        strspn(*text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    if (!length || is_digit(**text) || length >= KA_NAME_SIZE)
        return false;
    memcpy(name, *text, length);
    name[length] = '\0';
    *text += length;
    return true;
}

static ka_code too_long(const parser *p)
{
    return ka_fail(p->error, KA_INVALID,
                   "an expression is above the limit of %d terms and operators", KA_EXPR_STEPS);
}

static ka_code emit(parser *p, char action, int32_t operand)
{
    if (p->expr->count == KA_EXPR_STEPS)
        return too_long(p);
    p->expr->actions[p->expr->count] = action;
    p->expr->operands[p->expr->count++] = operand;
    return KA_OK;
}

static ka_code parse_level(parser *p, int level);

static ka_code parse_term(parser *p)
{
    char name[KA_NAME_SIZE];
    ka_blanks_skip(&p->at);
    if (is_digit(*p->at)) {
        char *end;
        long long number = strtoll(p->at, &end, 10);
        if (number > INT32_MAX)
            return ka_fail(p->error, KA_INVALID, "the number at '%.20s' is above the limit of %d",
                           p->at, INT32_MAX);
        p->at = end;
        return emit(p, '#', (int32_t)number);
    }
    if (ka_name_read(&p->at, name)) {
        int index = 0;
        KA_TRY(p->lookup(p->context, name, &index, p->error));
        return emit(p, '$', index);
    }
    if (*p->at != '(')
        return ka_fail(p->error, KA_INVALID, "expected a name or a number at '%.20s'", p->at);
    if (++p->depth > KA_EXPR_STEPS)
        return too_long(p);
    p->at++;
    KA_TRY(parse_level(p, 0));
    if (*p->at != ')')
        return ka_fail(p->error, KA_INVALID, "expected ')' at '%.20s'", p->at);
    p->at++;
    p->depth--;
    return KA_OK;
}

static ka_code parse_level(parser *p, int level)
{
    static const char *const operators[] = {"+-", "*/%"};
    if (level == KA_COUNT(operators))
        return parse_term(p);
    KA_TRY(parse_level(p, level + 1));
    for (;;) {
        ka_blanks_skip(&p->at);
        char action = *p->at;
        if (!action || !strchr(operators[level], action))
            return KA_OK;
        p->at++;
        KA_TRY(parse_level(p, level + 1));
        KA_TRY(emit(p, action, 0));
    }
}

ka_code ka_expr_parse(const char **text, ka_expr_lookup *lookup, void *context, ka_expr *expr,
                      ka_error *error)
{
    *expr = (ka_expr){0};
    parser p = {.at = *text, .lookup = lookup, .context = context, .expr = expr, .error = error};
    ka_code code = parse_level(&p, 0);
    *text = p.at;
    return code;
}

static bool apply(char action, int64_t *left, int64_t right)
{
    switch (action) {
    case '+':
        return !__builtin_add_overflow(*left, right, left);
    case '-':
        return !__builtin_sub_overflow(*left, right, left);
    case '*':
        return !__builtin_mul_overflow(*left, right, left);
    default:
        if (right == 0 || (right == -1 && *left == INT64_MIN))
            return false;
        *left = action == '/' ? *left / right : *left % right;
        return true;
    }
}

bool ka_expr_value(const ka_expr *expr, const int64_t *values, int64_t *result)
{
    int64_t stack[KA_EXPR_STEPS];
    int height = 0;
    for (int i = 0; i < expr->count; i++) {
        char action = expr->actions[i];
        if (action == '#' || action == '$') {
            stack[height++] = action == '#' ? expr->operands[i] : values[expr->operands[i]];
        } else {
            if (height < 2 || !apply(action, &stack[height - 2], stack[height - 1]))
                return false;
            height--;
        }
    }
    *result = height ? stack[0] : 0;
    return height == 1;
}

int ka_expr_name(const ka_expr *expr)
{
    return expr->count == 1 && expr->actions[0] == '$' ? expr->operands[0] : -1;
}

bool ka_expr_uses(const ka_expr *expr, int index)
{
    for (int i = 0; i < expr->count; i++)
        if (expr->actions[i] == '$' && expr->operands[i] == index)
            return true;
    return false;
}
