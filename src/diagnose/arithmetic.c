/* Outputs that are only a little wrong, from arithmetic that is cheaper than was declared. */
#include "diagnose/suspects.h"

#include "cases/contract.h"
#include "cases/values.h"
#include "judge/wording.h"
#include "tensor/ulps.h"

#include <math.h>

/* Cheap arithmetic does not wait for a special size or attribute. */
static bool is_unconditional(const ka_problem *problem, const ka_case *c, const ka_size_rule *rules)
{
    for (int i = 0; i < problem->attr_count; i++)
        if (!isnan(c->attrs[i]))
            return false;
    for (int dim = 0; dim < problem->signature.dim_count; dim++)
        if (rules[dim].modulus || rules[dim].off_powers ||
            (c->dims[dim] > 128 && ka_problem_varies(problem, dim)))
            return false;
    return true;
}

/* Any format holds small integers, where a constant that is slightly out would still show. */
static bool is_exact_on_integers(ka_diagnosis *d)
{
    ka_case probe = d->showcase;
    probe.values = ka_pattern_with(d->problem, probe.generator, KA_PATTERN_INTEGERS);
    bool exact = !probe.values || !ka_reproducer_fails(d->repro, &probe);
    ka_reproducer_fails(d->repro, &d->showcase);
    return exact;
}

static bool passes_if_declared(ka_diagnosis *d, const ka_case *c, double roundoff)
{
    return ka_reproducer_fails(d->repro, c) && !ka_trial_weigh(d->trial, roundoff).wrong;
}

/* Cheap arithmetic is wrong nearly everywhere, by a little, and passes once it is declared. */
bool ka_suspect_precision(ka_diagnosis *d)
{
    const ka_problem *problem = d->problem;
    if (problem->fixed_tolerance || problem->exact ||
        !is_unconditional(problem, &d->showcase, d->rules) ||
        !ka_reproducer_fails(d->repro, &d->showcase))
        return false;
    ka_tally plain = ka_trial_weigh(d->trial, problem->arithmetic.declared);
    double bits = plain.judged >= 16 && 2 * plain.wrong > plain.judged ? ka_tally_bits(&plain) : 0;
    if (bits < 7.5 || !isfinite(bits))
        return false;
    ka_precision precision = ka_word_precision(problem, bits);
    if (precision.standard &&
        (ka_trial_weigh(d->trial, precision.roundoff).wrong || !is_exact_on_integers(d)))
        precision = ka_word_rough_precision(bits);
    if (ka_trial_weigh(d->trial, precision.roundoff).wrong ||
        !passes_if_declared(d, &d->failure->c, precision.roundoff))
        return false;
    if (precision.standard) {
        KA_SAY(d, KA_CAUSE, "the errors look like %s arithmetic", precision.name);
        KA_SAY(d, KA_ADVICE, "pass --precision %s if that is intended", precision.flag);
    } else {
        KA_SAY(d, KA_CAUSE, "the output is good to only %s", precision.name);
        KA_SAY(d, KA_ADVICE, "if an approximation is intended, pass --precision %s",
               precision.flag);
    }
    return true;
}

/* A total of p bits stops growing once it holds 2^p like terms, so a mean of far more of them comes
 * out small. A loop that stops there would be right below that length, where this case is. */
static bool stalls_along_the_keys(ka_diagnosis *d)
{
    enum { TIMES_LONGER = 16 };
    const ka_problem *problem = d->problem;
    int keys = ka_signature_dim(&problem->signature, "N");
    int64_t held = (int64_t)(1 / problem->arithmetic.u_storage);
    ka_case probe = ka_case_plainest(problem);
    probe.values = ka_pattern_with(problem, probe.generator, KA_PATTERN_LIKE_TERMS);
    if (keys < 0 || !probe.values || d->failure->c.dims[keys] >= held)
        return false;
    probe.dims[keys] = ka_sizes_snap(&problem->dims[keys].sizes, TIMES_LONGER * held);
    if (!ka_reproducer_fails(d->repro, &probe))
        return false;
    const ka_miss *miss = &d->repro->latest.tally.first;
    double counted = (double)probe.dims[keys] * miss->got / miss->expected;
    return counted >= (double)held && counted < 0.5 * (double)probe.dims[keys];
}

/* Sums that are kept in 16 bits are a few roundings out, and more in the showcase's longer rows.
 * Unlike a lost term, that leaves small integers exact; attention has none of those, but its sum
 * stalls. */
bool ka_suspect_narrow_sums(ka_diagnosis *d)
{
    const ka_problem *problem = d->problem;
    double roundoff = problem->arithmetic.u_storage;
    ka_case probe = d->showcase;
    probe.values = ka_pattern_with(problem, probe.generator, KA_PATTERN_INTEGERS);
    if (roundoff == 0 || problem->fixed_tolerance || problem->exact ||
        !passes_if_declared(d, &d->failure->c, roundoff) ||
        !passes_if_declared(d, &d->showcase, 2 * roundoff) ||
        !(probe.values ? ka_reproducer_passes(d->repro, &probe, NULL) : stalls_along_the_keys(d)))
        return false;
    KA_SAY(d, KA_CAUSE, "partial sums look rounded to %s, as in a narrow accumulator",
           problem->arithmetic.range == KA_F16 ? "f16" : "bf16");
    return true;
}

/* A polynomial that is a term short misses the bound only here and there, and never by much. */
bool ka_suspect_approximation(ka_diagnosis *d)
{
    enum { MOST_ULPS = 16 };
    const ka_problem *problem = d->problem;
    ka_dtype dtype = problem->tensors[problem->signature.input_count].dtype;
    if (problem->fixed_tolerance || problem->exact || problem->gradients ||
        !ka_problem_is_elementwise(problem) || problem->signature.input_count != 1 ||
        !ka_dtype_is_real(dtype) || ka_dtypes[dtype].narrow ||
        !is_unconditional(problem, &d->showcase, d->rules))
        return false;
    double ulps = 0;
    const ka_case *cases[] = {&d->failure->c, &d->showcase};
    for (int i = 0; i < KA_COUNT(cases); i++) {
        if (!ka_reproducer_fails(d->repro, cases[i]))
            return false;
        const ka_miss *miss = &d->repro->latest.tally.first;
        double error;
        ka_ulps_between(dtype, &miss->got, &miss->expected, NULL, 1, &error);
        if (!(error <= MOST_ULPS))
            return false;
        ulps = i ? ulps : error;
    }
    KA_SAY(d, KA_CAUSE, "this output is only %.1f ULP from the true one", ulps);
    KA_SAY(d, KA_ADVICE, "if an approximation is intended, state its error with --ulp");
    return true;
}
