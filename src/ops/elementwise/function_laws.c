/* The laws of the functions of a maths library. */
#include "ops/laws/helpers.h"

/* Every type holds these points exactly. */
static const double points[] = {0.125, 0.375, 0.75, 1, 1.5, 2, 3, 5.5};

static const struct table {
    const char *op;
    double mirror; /* f(-x) is this times f(x); 0 if there is no such rule */
    double at[KA_COUNT(points)];
} tables[] = {
    {"log",
     0,
     {-2.0794415416798357, -0.9808292530117262, -0.2876820724517809, 0.0, 0.4054651081081644,
      0.6931471805599453, 1.0986122886681098, 1.7047480922384253}},
    {"log2",
     0,
     {-3.0, -1.415037499278844, -0.4150374992788438, 0.0, 0.5849625007211562, 1.0,
      1.584962500721156, 2.4594316186372973}},
    {"sqrt",
     0,
     {0.3535533905932738, 0.6123724356957945, 0.8660254037844386, 1.0, 1.224744871391589,
      1.4142135623730951, 1.7320508075688772, 2.345207879911715}},
    {"rsqrt",
     0,
     {2.82842712474619, 1.6329931618554523, 1.1547005383792517, 1.0, 0.8164965809277261,
      0.7071067811865475, 0.5773502691896258, 0.42640143271122083}},
    {"exp2",
     0,
     {1.0905077326652577, 1.2968395546510096, 1.681792830507429, 2.0, 2.8284271247461903, 4.0, 8.0,
      45.254833995939045}},
    {"erf",
     -1,
     {0.1403162048013338, 0.4041169094348223, 0.7111556336535151, 0.8427007929497149,
      0.9661051464753108, 0.9953222650189527, 0.9999779095030014, 0.9999999999999927}},
    {"sin",
     -1,
     {0.12467473338522769, 0.36627252908604757, 0.6816387600233341, 0.8414709848078965,
      0.9974949866040544, 0.9092974268256817, 0.1411200080598672, -0.7055403255703919}},
    {"cos",
     1,
     {0.992197667229329, 0.9305076219123143, 0.7316888688738209, 0.5403023058681398,
      0.0707372016677029, -0.4161468365471424, -0.9899924966004454, 0.70866977429126}},
};

static void known_values(ka_law_env *env)
{
    ka_task *task = env->task;
    ka_tensor *x = &task->tensors[0];
    const struct table *table = tables;
    while (strcmp(table->op, task->op->name) != 0)
        table++;
    uint64_t key = ka_random_bits(&env->random);
    for (int64_t i = 0; i < x->count; i++) {
        bool negated = table->mirror != 0 && ka_key(key, i) >> 63;
        ka_tensor_set(x, i, points[ka_key(key, i) % KA_COUNT(points)] * (negated ? -1 : 1));
    }
    if (!ka_law_run(env, task))
        return;
    for (int64_t i = 0; i < x->count; i++) {
        double argument = ka_tensor_get(x, i);
        double wanted =
            table->at[ka_key(key, i) % KA_COUNT(points)] * (argument < 0 ? table->mirror : 1);
        double tolerance = ka_law_tolerance(env, (ka_rounding){fmax(fabs(wanted), 1), .terms = 4});
        char when[64] = "";
        if (!(fabs(ka_tensor_get(ka_law_output(task), i) - wanted) <= tolerance))
            ka_format(when, sizeof when, "where x is %g", argument);
        if (!ka_law_expect(env, task, 1, i, wanted, tolerance, when))
            return;
    }
}

static ka_rounding rounding_of(ka_law_env *env)
{
    return (ka_rounding){1 + ka_tensor_largest(&env->task->tensors[0]), .terms = 48};
}

KA_RELATION(permute, permute, "N", rounding_of)
KA_RELATION(alone, alone, "N", rounding_of)

const ka_law ka_function_laws[] = {
    {"known_values", "it takes its tabulated values at eight points", 0, known_values},
    {"permute", "permuting the inputs permutes the outputs", 0, permute},
    {"alone", "an element run alone gives the same result", 0, alone},
    {0},
};
