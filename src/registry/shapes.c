#include "registry/shapes.h"

#include "registry/arguments.h"

#include <math.h>

static const char blanks[] = " \t\r\n,:";

static bool copy_part(char *to, size_t size, const char *from, size_t length)
{
    ka_format(to, size, "%.*s", (int)ka_min((int64_t)length, (int64_t)size), from);
    return length < size;
}

bool ka_wish_next(const char **text, ka_wish *wish)
{
    const char *at = *text;
    while (at && *at && (*at == ';' || strchr(blanks, *at)))
        at++;
    if (!at || !*at)
        return false;
    size_t length = strcspn(at, " \t\r\n,:;");
    wish->too_long = !copy_part(wish->op, sizeof wish->op, at, length);
    at += length;
    at += strspn(at, blanks);
    length = strcspn(at, ";");
    *text = at + length;
    while (length && strchr(blanks, at[length - 1]))
        length--;
    wish->too_long |= !copy_part(wish->sizes, sizeof wish->sizes, at, length);
    return true;
}

/* Cuts `sizes` into the names that `args` then borrows. */
static ka_code read_args(char *sizes, const ka_parameters *parameters, ka_arg *args,
                         ka_error *error)
{
    int count = 0;
    for (char *rest, *word = strtok_r(sizes, blanks, &rest); word;
         word = strtok_r(NULL, blanks, &rest)) {
        char *value = strchr(word, '=');
        if (count == KA_MAX_ARGS || !value || !ka_parse_real(value + 1, &args[count].value))
            return ka_fail(error, KA_INVALID, "expected NAME=NUMBER, not '%s'", word);
        *value = '\0';
        int at = ka_parameters_find(parameters, word);
        if (at >= parameters->first_stride || (at >= 0 && at < parameters->first_dim))
            return ka_fail(error, KA_INVALID, "%s is neither a dimension nor an attribute", word);
        args[count++].name = word;
    }
    return count ? KA_OK : ka_fail(error, KA_INVALID, "it gives no size");
}

/* Sets the case's sizes, and its attributes: NaN for those that are left out. */
static ka_code read_case(ka_wish wish, const ka_op *op, ka_case *c, ka_error *error)
{
    if (wish.too_long)
        return ka_fail(error, KA_INVALID, "it is longer than %zu characters",
                       sizeof wish.sizes - 1);
    ka_signature signature;
    ka_parameters parameters;
    ka_arg args[KA_MAX_ARGS + 1] = {0};
    ka_arguments arguments;
    KA_TRY(ka_signature_parse(op->signature, &signature, error));
    ka_parameters_init(&parameters, op, &signature);
    KA_TRY(read_args(wish.sizes, &parameters, args, error));
    KA_TRY(ka_arguments_read(&arguments, &parameters, args, error));
    if (!arguments.shaped)
        return ka_fail(error, KA_INVALID, "it does not fit %s", op->signature);
    memcpy(c->dims, arguments.task.dims, sizeof c->dims);
    for (int i = 0; i < ka_op_attr_count(op); i++)
        c->attrs[i] = arguments.given[parameters.first_attr + i] ? arguments.task.attrs[i] : NAN;
    return KA_OK;
}

static ka_code read_or_blame(const ka_wish *wish, const ka_op *op, ka_case *c, ka_error *error)
{
    ka_code code = read_case(*wish, op, c, error);
    if (code != KA_OK)
        ka_error_prefix(error, "the shape '%s %s'", wish->op, wish->sizes);
    return code;
}

ka_code ka_wish_check(const ka_wish *wish, const ka_op *op, ka_error *error)
{
    return read_or_blame(wish, op, &(ka_case){0}, error);
}

ka_code ka_wish_read(const ka_wish *wish, const ka_problem *problem, ka_case *c, bool *supported,
                     ka_error *error)
{
    *c = ka_case_plainest(problem);
    c->repeats = !problem->nondeterministic;
    KA_TRY(read_or_blame(wish, problem->op, c, error));
    /* Shaping overwrites a dimension that follows another, which would make it another shape. */
    ka_case shaped = *c;
    ka_task task = {0};
    *supported =
        ka_case_shape(problem, &shaped, &task) && memcmp(shaped.dims, c->dims, sizeof c->dims) == 0;
    return KA_OK;
}
