#include "bench/comparison.h"

#include "target/history.h"
#include "target/sameness.h"

static bool are_identical(const ka_job jobs[2])
{
    const ka_side *ours = &jobs[KA_CANDIDATE].candidate, *theirs = &jobs[KA_BASELINE].candidate;
    return ka_targets_are_identical((const ka_source *const[]){&ours->source, &theirs->source},
                                    (const ka_target *const[]){&ours->target, &theirs->target});
}

ka_code ka_comparison_make(const ka_bench_job *job, ka_lineup lineup, ka_code opened,
                           ka_comparison *comparison, ka_error *error)
{
    comparison->identical = opened == KA_OK && lineup.sides > 1;
    for (int pass = 0; comparison->identical && pass < lineup.passes; pass++)
        comparison->identical = are_identical(job->jobs[pass]);

    const ka_side *ours = &job->jobs[KA_FORWARD][KA_CANDIDATE].candidate;
    const ka_source *old = &job->jobs[KA_FORWARD][KA_BASELINE].candidate.source;
    if (!old->compared || !old->past || !*old->past->revision.tree)
        return opened;
    comparison->lineage = comparison->identical ? KA_UNCHANGED : KA_CHANGED;
    comparison->revision = old->rev;
    comparison->commit = old->past->revision.commit;
    char name[128];
    ka_history_changes(&ours->source, &ours->target.inputs, old, &comparison->changed);
    if ((opened == KA_BUILD || opened == KA_INVALID) &&
        ka_history_gained(&ours->source, &ours->target.inputs, old, name, sizeof name)) {
        comparison->lineage = KA_NEW;
        comparison->moot = true;
        return ka_fail(error, opened,
                       "at '%.200s' these files have no %s, so there is nothing to compare with; "
                       "--baseline and --baseline-source name an older line and file",
                       old->rev, name);
    }
    return opened;
}
