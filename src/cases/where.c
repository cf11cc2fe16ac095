#include "cases/where.h"

#include "base/coprime.h"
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

/* How a case stands with the conditions. */
typedef struct standing {
    int unmet; /* comparisons */
    int first; /* of the conditions that it breaks, and that one's operands */
    ka_operands met;
} standing;

/* The search for the best change of one name. */
typedef struct search {
    const ka_problem *problem;
    ka_case start, best;
    standing before;
    int lean, name;
    double value, best_price;
    int offers;
} search;

static standing standing_of(const ka_problem *problem, ka_case c, ka_task *task)
{
    task->old_output = (ka_tensor){0};
    ka_case_shape(problem, &c, task);
    standing now = {0};
    for (int i = 0; i < problem->condition_count; i++) {
        if (!now.unmet) {
            now.first = i;
            now.met.count = now.met.zeros = 0;
        }
        now.unmet += ka_problem_unmet(problem, task, i, now.unmet ? NULL : &now.met);
    }
    return now;
}

/* Meeting one more comparison outweighs any distance, and trading one for another outweighs staying
 * put. Growing costs double, so that a case which was cut to fit its budget stays cut. */
static void offer(search *s, double value)
{
    static const double price_of_unmet = 1000, price_of_staying = 500;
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
    if (price >= s->best_price || (attr < 0 && s->lean * (value - s->value) < 0))
        return;
    ka_task task;
    standing after = standing_of(problem, c, &task);
    bool stays = after.first == s->before.first && after.met.zeros == s->before.met.zeros;
    price += price_of_unmet * after.unmet + price_of_staying * stays;
    if (price < s->best_price && (attr < 0 || ka_problem_admits_attr(problem, attr, &task))) {
        s->best = c;
        s->best_price = price;
    }
}

/* The least number whose multiples, in place of `factor`, make `left` a multiple of `right`. */
static double unit_of(double factor, double left, double right)
{
    static const double most_exact = 0x1p53;
    if (!(factor >= 1 && left >= factor && left < most_exact && right >= 1 && right < most_exact))
        return NAN;
    return right / (double)ka_common_divisor((int64_t)(left / factor), (int64_t)right);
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
    double unit = unit_of(v, left, right);
    offer(s, floor(v / unit) * unit);
    offer(s, ceil(v / unit) * unit);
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

static void offer_for_name(search *s)
{
    const ka_operands *met = &s->before.met;
    const ka_problem *problem = s->problem;
    int attr = s->name - KA_MAX_DIMS;
    if (attr >= 0)
        offer_for_attr(s, attr);
    for (int i = 0; attr < 0 && i < problem->dims[s->name].sizes.listed_count; i++)
        offer(s, (double)problem->dims[s->name].sizes.listed[i]);
    for (int i = 0; attr < problem->param_count && i < met->count; i++)
        offer_from(s, met->pairs[i][0], met->pairs[i][1]);
}

int ka_where_meet(const ka_problem *problem, ka_case *c, unsigned kept, int lean)
{
    int offers = 0;
    for (int round = 0, rounds = problem->condition_count; round < rounds; round++) {
        ka_task task;
        standing now = standing_of(problem, *c, &task);
        if (!now.unmet)
            break;
        if (!round)
            rounds = 2 * (int)ka_max(rounds, now.unmet) + 1;
        search s = {problem, *c, *c, now, lean, .best_price = INFINITY};
        for (s.name = 0; s.name < NAMES; s.name++) {
            int attr = s.name - KA_MAX_DIMS;
            if (kept >> s.name & 1 || !ka_expr_uses(&problem->conditions[now.first], s.name) ||
                !(attr < 0 ? ka_problem_varies(problem, s.name) : problem->attrs[attr].varies))
                continue;
            s.value = attr < 0 ? (double)task.dims[s.name] : task.attrs[attr];
            offer_for_name(&s);
        }
        offers += s.offers;
        if (ka_case_equal(c, &s.best))
            break;
        *c = s.best;
    }
    return offers;
}

int ka_where_follow(const ka_problem *problem, ka_case *c, int name, int lean, bool strictly)
{
    const struct {
        unsigned kept;
        int lean;
    } ways[] = {{1U << name, strictly * lean}, {0, lean}, {0, 0}};
    int offers = 0, count = KA_COUNT(ways) - (strictly ? 1 : 0);
    for (int i = 0; problem->condition_count && i < count; i++) {
        ka_task task;
        ka_case moved = *c;
        offers += ka_where_meet(problem, &moved, ways[i].kept, ways[i].lean);
        if (!standing_of(problem, moved, &task).unmet) {
            *c = moved;
            break;
        }
    }
    return offers;
}
