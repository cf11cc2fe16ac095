#include "ops/expr.h"

#include "base/text.h"
#include "tensor/dtype.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct parser {
    const char *at;
    ka_expr_lookup *lookup;
    void *context;
    ka_expr *expr;
    ka_error *error;
    int depth;
    bool condition;
} parser;

/* From the loosest binding to the tightest. A spelling comes before any that it starts with. */
enum { EITHER, BOTH, COMPARISON, SUM, PRODUCT, TERM };

static const struct {
    const char *text;
    char action;
    int level;
} operators[] = {
    {"||", '|', EITHER},     {"&&", '&', BOTH},       {"==", '=', COMPARISON},
    {"!=", '!', COMPARISON}, {"<=", 'L', COMPARISON}, {">=", 'G', COMPARISON},
    {"<", '<', COMPARISON},  {">", '>', COMPARISON},  {"+", '+', SUM},
    {"-", '-', SUM},         {"*", '*', PRODUCT},     {"/", '/', PRODUCT},
    {"%", '%', PRODUCT},
};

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

static bool is_at_real(const parser *p)
{
    size_t digits = strspn(p->at, "0123456789");
    char next = p->at[digits];
    return digits ? next == '.' || next == 'e' || next == 'E' : next == '.' && is_digit(p->at[1]);
}

static ka_code parse_term(parser *p)
{
    char name[KA_NAME_SIZE];
    ka_blanks_skip(&p->at);
    if (p->condition && *p->at == '-') {
        p->at++;
        KA_TRY(emit(p, '#', 0));
        KA_TRY(parse_term(p));
        return emit(p, '-', 0);
    }
    if (p->condition && is_at_real(p)) {
        char *end;
        double real = ka_strtod(p->at, &end);
        p->at = end;
        return emit(p, '.', (int32_t)ka_f32_bits((float)real));
    }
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
    KA_TRY(parse_level(p, p->condition ? EITHER : SUM));
    if (*p->at != ')')
        return ka_fail(p->error, KA_INVALID, "expected ')' at '%.20s'", p->at);
    p->at++;
    p->depth--;
    return KA_OK;
}

static ka_code parse_level(parser *p, int level)
{
    if (level == TERM)
        return parse_term(p);
    KA_TRY(parse_level(p, level + 1));
    for (int taken = 0;; taken++) {
        ka_blanks_skip(&p->at);
        int i = 0;
        while (i < KA_COUNT(operators) &&
               strncmp(p->at, operators[i].text, strlen(operators[i].text)) != 0)
            i++;
        if (i == KA_COUNT(operators) || operators[i].level != level)
            return KA_OK;
        if (level == COMPARISON && taken)
            return ka_fail(p->error, KA_INVALID, "write a < b && b < c, not a < b < c");
        p->at += strlen(operators[i].text);
        KA_TRY(parse_level(p, level + 1));
        KA_TRY(emit(p, operators[i].action, 0));
    }
}

ka_code ka_expr_parse(const char **text, ka_expr_lookup *lookup, void *context, ka_expr *expr,
                      ka_error *error)
{
    *expr = (ka_expr){0};
    parser p = {.at = *text, .lookup = lookup, .context = context, .expr = expr, .error = error};
    ka_code code = parse_level(&p, SUM);
    *text = p.at;
    return code;
}

ka_code ka_condition_parse(const char *text, ka_expr_lookup *lookup, void *context, ka_expr *expr,
                           ka_error *error)
{
    *expr = (ka_expr){0};
    parser p = {text, lookup, context, expr, error, .condition = true};
    KA_TRY(parse_level(&p, EITHER));
    if (*p.at || !strchr("|&=!LG<>", expr->actions[expr->count - 1]))
        return ka_fail(error, KA_INVALID, "expected one of == != < <= > >= && || %s%.20s%s",
                       *p.at ? "at '" : "in it", p.at, *p.at ? "'" : "");
    return KA_OK;
}

typedef struct quantity {
    double value;
    bool real;
    int unmet; /* of a false && or || */
} quantity;

static int unmet_of(quantity q)
{
    return fabs(q.value) > 0 ? 0 : (int)ka_max(q.unmet, 1);
}

static quantity truth_of(int64_t unmet)
{
    return (quantity){!unmet, false, (int)unmet};
}

static quantity combine(char action, quantity left, quantity right)
{
    double a = left.value, b = right.value;
    bool real = left.real || right.real;
    /* A real is known only as well as an f32 holds it. */
    double x = real ? (float)a : a, y = real ? (float)b : b;
    switch (action) {
    case '+':
        return (quantity){a + b, real};
    case '-':
        return (quantity){a - b, real};
    case '*':
        return (quantity){a * b, real};
    case '/':
        return (quantity){b == 0 ? NAN : real ? a / b : trunc(a / b), real};
    case '%':
        return (quantity){fmod(a, b), real};
    case '|':
        return truth_of(ka_min(unmet_of(left), unmet_of(right)));
    case '&':
        return truth_of(unmet_of(left) + unmet_of(right));
    default:
        return (quantity){x < y    ? action == '<' || action == 'L' || action == '!'
                          : x > y  ? action == '>' || action == 'G' || action == '!'
                          : x == y ? action == '=' || action == 'L' || action == 'G'
                                   : false};
    }
}

int ka_condition_unmet(const ka_expr *expr, const double *values, unsigned reals, ka_operands *met)
{
    quantity stack[KA_EXPR_STEPS];
    int height = 0;
    for (int i = 0; i < expr->count; i++) {
        char action = expr->actions[i];
        int32_t operand = expr->operands[i];
        if (action == '#' || action == '.' || action == '$') {
            stack[height++] = action == '#'   ? (quantity){operand}
                              : action == '.' ? (quantity){ka_f32_from_bits(operand), true}
                                              : (quantity){values[operand], reals >> operand & 1};
        } else if (height >= 2) {
            height--;
            quantity result = combine(action, stack[height - 1], stack[height]);
            if (met && strchr("=!LG<>%", action)) {
                met->zeros |= (unsigned)(result.value == 0) << met->count;
                met->pairs[met->count][0] = stack[height - 1].value;
                met->pairs[met->count++][1] = stack[height].value;
            }
            stack[height - 1] = result;
        }
    }
    return height == 1 ? unmet_of(stack[0]) : 1;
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
