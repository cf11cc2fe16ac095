#include "cases/where.h"

#include "cases/assignment.h"

#include <math.h>

enum { NAMES = KA_MAX_DIMS + KA_MAX_ATTRS };

/* A divisor is sought among so many numbers below the one that failed to divide. */
enum { DIVISOR_TRIES = 4096 };

static ka_code find_name(void *context, const char *name, int *index, ka_error *error)
{
    const ka_problem *problem = context;
    int dim = ka_signature_dim(&problem->signature, name), attr = ka_op_attr(problem->op, name);
    *index = dim >= 0 ? dim : KA_MAX_DIMS + attr;
    return dim < 0 && attr < 0
               ? ka_problem_unknown(problem, name, KA_DIM_NAMES | KA_ATTR_NAMES, error)
               : KA_OK;
}

ka_code ka_where_read(ka_problem *problem, const char *text, ka_error *error)
{
    if (problem->condition_count == KA_MAX_CONDITIONS)
        return ka_fail(error, KA_INVALID, "more than the limit of %d conditions",
                       KA_MAX_CONDITIONS);
    return ka_condition_parse(text, find_name, problem,
                              &problem->conditions[problem->condition_count++], error);
}

/* The search for the best change of one name. */
typedef struct search {
    const ka_problem *problem;
    ka_case start, best;
    bool may_grow;
    int name;
    double value, best_price;
    int offers;
} search;

static int count_unmet(const ka_problem *problem, ka_case c, ka_task *task, ka_operands *met,
                       int *first)
{
    task->old_output = (ka_tensor){0};
    ka_case_shape(problem, &c, task);
    int unmet = 0;
    for (int i = problem->condition_count - 1; i >= 0; i--) {
        ka_operands operands = {0};
        if (ka_problem_meets(problem, task, i, &operands))
            continue;
        unmet++;
        if (met) {
            *met = operands;
            *first = i;
        }
    }
    return unmet;
}

/* Meeting one more condition outweighs any distance. Growing costs double, so that a case which
 * was cut to fit its budget stays cut. */
static void offer(search *s, double value)
{
    static const double price_of_unmet = 1000;
    const ka_problem *problem = s->problem;
    ka_case c = s->start;
    int attr = s->name - KA_MAX_DIMS;
    s->offers++;
    if (!(fabs(value) <= (double)KA_LARGEST_SIZE))
        return;
    if (attr < 0) {
        c.dims[s->name] = ka_sizes_snap(&problem->dims[s->name].sizes, (int64_t)value);
        value = (double)c.dims[s->name];
    } else {
        value = c.attrs[attr] = problem->op->attrs[attr].kind == KA_ATTR_REAL ? value : rint(value);
    }
    bool grows = attr < 0 && value > s->value;
    double price = (1 + grows) * fabs(asinh(value) - asinh(s->value));
    if (price >= s->best_price || (grows && !s->may_grow))
        return;
    ka_task task;
    price += price_of_unmet * count_unmet(problem, c, &task, NULL, NULL);
    if (price < s->best_price && (attr < 0 || ka_problem_admits_attr(problem, attr, &task))) {
        s->best = c;
        s->best_price = price;
    }
}

/* What would make the two operands equal, or one a multiple of the other, if the name is a term or
 * a factor of either. */
static void offer_from(search *s, double left, double right)
{
    double v = s->value, rest = fmod(left, right), divisor = fmin(right, left);
    for (int tries = 0; tries < DIVISOR_TRIES && divisor > 1 && fmod(left, divisor) != 0; tries++)
        divisor--;
    const double guesses[] = {v + right - left, v + left - right, v * right / left,
                              v * left / right, v - rest,         v + right - rest,
                              divisor};
    double step =
        s->name < KA_MAX_DIMS ? (double)ka_max(s->problem->dims[s->name].sizes.step, 1) : 1;
    for (int i = 0; i < KA_COUNT(guesses); i++)
        for (int beside = -1; beside <= 1; beside++)
            offer(s, guesses[i] + beside * step);
}

/* Only the values that the user or the operator lists are known to make sense, unless it is a
 * parameter with a range. */
static void offer_for_attr(search *s, int attr)
{
    const ka_problem *problem = s->problem;
    const ka_attr *about = &problem->op->attrs[attr];
    offer(s, ka_attr_usual(about, s->start.dims));
    if (about->kind == KA_ATTR_FLAG)
        offer(s, about->usual == 0);
    for (int i = 0; i < about->value_count; i++)
        offer(s, about->values[i]);
    for (int i = 0; attr < problem->param_count && i < problem->params[attr].count; i++)
        offer(s, problem->params[attr].values[i]);
}

static void offer_for_name(search *s, const ka_operands *met)
{
    const ka_problem *problem = s->problem;
    int attr = s->name - KA_MAX_DIMS;
    if (attr >= 0)
        offer_for_attr(s, attr);
    for (int i = 0; attr < 0 && i < problem->dims[s->name].sizes.listed_count; i++)
        offer(s, (double)problem->dims[s->name].sizes.listed[i]);
    for (int i = 0; attr < problem->param_count && i < met->count; i++)
        offer_from(s, met->pairs[i][0], met->pairs[i][1]);
}

int ka_where_meet(const ka_problem *problem, ka_case *c, unsigned kept, bool may_grow)
{
    int offers = 0;
    for (int round = 0; round < 2 * problem->condition_count; round++) {
        ka_task task;
        ka_operands met = {0};
        int first = 0;
        if (!count_unmet(problem, *c, &task, &met, &first))
            break;
        search s = {problem, *c, *c, may_grow, .best_price = INFINITY};
        for (s.name = 0; s.name < NAMES; s.name++) {
            int attr = s.name - KA_MAX_DIMS;
            if (kept >> s.name & 1 || !ka_expr_uses(&problem->conditions[first], s.name) ||
                !(attr < 0 ? ka_problem_varies(problem, s.name) : problem->attrs[attr].varies))
                continue;
            s.value = attr < 0 ? (double)task.dims[s.name] : task.attrs[attr];
            offer_for_name(&s, &met);
        }
        offers += s.offers;
        if (ka_case_equal(c, &s.best))
            break;
        *c = s.best;
    }
    return offers;
}
