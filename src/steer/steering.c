#include "steer/steering.h"

#include "base/pool.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

/* Probing and the census are in steps, and the rest in the units of ka_task_cost(). */
static const struct {
    double probing, census, dearest_case, cases;
} allowances[] = {
    [KA_EFFORT_QUICK] = {4e7, 1e7, 5e7, 1.5e8},
    [KA_EFFORT_NORMAL] = {6e8, 4e7, 2e9, 2e9},
    [KA_EFFORT_DEEP] = {1e10, 1e9, 6e10, 1e11},
};

/* How far below the dearest case samples stay. Python's run to their ends, on real values. */
enum { SAMPLING = 32, LIVE_SAMPLING = 1024 };

static void give_up(ka_steering *s, const char *what, const ka_error *why)
{
    /* A compiler's complaint follows a line of kassay's. */
    const char *complaint = strstr(why->message, "error");
    const char *said = complaint ? complaint : why->message;
    s->branches.state = KA_STEERING_IMPOSSIBLE;
    ka_format(s->branches.reason, sizeof s->branches.reason, "%s (%.*s)", what,
              (int)ka_min((int64_t)strcspn(said, "\n"), 160), said);
}

static ka_code build_and_load(ka_steering *s, ka_tracing tracing, ka_error *error)
{
    ka_source source = ka_source_traced(s->source, tracing, &s->unwanted);
    ka_target_free(&s->target);
    KA_TRY(ka_target_build(&source, s->problem, &s->target, error));
    s->runner = (ka_runner){&s->target, &s->arena, s->users_runner->program, &s->unwanted,
                            .crew.threads = s->threads};
    KA_TRY(ka_runner_launch(&s->runner, error));
    /* Without a listing there are no lines to report, but all else works. */
    if (tracing == KA_TRACED_PLAIN)
        ka_listing_of_build(&s->prober.listing, s->target.library, s->target.foreign, &s->unwanted,
                            NULL);
    return ka_runner_start(&s->runner, error);
}

static bool rebuild(ka_steering *s)
{
    ka_error error;
    ka_code code = ka_arena_open(&s->arena, true, &error);
    s->arena_open = code == KA_OK;
    s->arena.sparse = s->arena.small_pages = true;
    if (code == KA_OK && (code = build_and_load(s, KA_TRACED_PLAIN, &error)) == KA_BUILD) {
        ka_listing_free(&s->prober.listing);
        code = build_and_load(s, KA_TRACED_OPTIMISED, &error);
    }
    if (code != KA_OK)
        give_up(s, "its build cannot be instrumented", &error);
    return code == KA_OK;
}

static bool has_users_code(const ka_steering *s)
{
    const ka_listing *listing = &s->prober.listing;
    return listing->count || !listing->lines;
}

static void lack_source(ka_steering *s)
{
    s->branches.state = KA_STEERING_IMPOSSIBLE;
    ka_format(s->branches.reason, sizeof s->branches.reason,
              "it has no source that kassay can follow");
}

static void explore(ka_steering *s, ka_runner *runner)
{
    ka_prober *prober = &s->prober;
    ka_branches *branches = &s->branches;
    prober->problem = s->problem;
    prober->runner = runner;
    prober->unwanted = &s->unwanted;
    prober->most_cost = allowances[s->effort].dearest_case;
    prober->sampling_cost = prober->most_cost / (prober->live ? LIVE_SAMPLING : SAMPLING);
    prober->work_left = allowances[s->effort].probing;
    s->explorer = (ka_explorer){prober, {ka_key(s->seed, 0)}};
    ka_explore(&s->explorer);
    ka_agenda_make(&s->explorer, allowances[s->effort].cases, (uint32_t)(s->seed % 1000) * 1000,
                   &s->agenda);
    *branches = (ka_branches){KA_STEERING_DONE,
                              .comparisons = s->explorer.comparisons,
                              .paths = s->explorer.path_count,
                              .unpaid_paths = s->agenda.unpaid_paths,
                              .unpaid_shapes = s->agenda.unpaid_shapes,
                              .probes = prober->count,
                              .host_only = runner->target->copies};
    if (prober->trouble.code != KA_OK && !s->agenda.count)
        give_up(s, "it cannot be traced", &prober->trouble);
    else if (prober->trouble.code != KA_OK || s->explorer.exhausted)
        ka_format(branches->reason, sizeof branches->reason, "%.200s",
                  prober->trouble.code != KA_OK ? prober->trouble.message
                  : s->effort == KA_EFFORT_DEEP
                      ? "the search reached its limit"
                      : "the search reached its limit, which a higher --effort raises");
    if (!prober->count)
        give_up(s, "its smallest case is too large to trace",
                &(ka_error){.message = "a higher --effort allows more"});
    else if (!s->explorer.path_count && prober->live && prober->trouble.code == KA_OK)
        lack_source(s);
    else if (!s->explorer.path_count && prober->trouble.code == KA_OK)
        give_up(s, "its build cannot be instrumented",
                &(ka_error){.message = "no hook is ever called"});
}

static void *work_apart(void *context)
{
    ka_steering *s = context;
    ka_fp_mode_set(ka_fp_mode_default());
    ka_head_start_await(s->head_start);
    if (!rebuild(s))
        return NULL;
    if (has_users_code(s))
        explore(s, &s->runner);
    else
        lack_source(s);
    return NULL;
}

void ka_steering_begin(ka_steering *s)
{
    if (s->users_runner->target->branches != KA_BRANCHES_REBUILT)
        return;
    s->apart = ka_thread_start_deaf(&s->thread, work_apart, s);
    if (!s->apart)
        give_up(s, "it cannot be traced", &(ka_error){.message = "no thread can be started"});
}

/* False if it had to be stopped. */
static bool join(ka_steering *s, double deadline_s)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    double end_s =
        (double)until.tv_sec + 1e-9 * (double)until.tv_nsec + fmax(deadline_s - ka_now_s(), 0);
    until = (struct timespec){(time_t)end_s, (long)(1e9 * (end_s - floor(end_s)))};
    if (!s->apart || (deadline_s > 0 && pthread_timedjoin_np(s->thread, NULL, &until) == 0)) {
        s->apart = false;
        return true;
    }
    s->head_start->unwanted = s->unwanted = s->unwanted || deadline_s > 0;
    pthread_join(s->thread, NULL);
    s->apart = false;
    return !s->unwanted;
}

ka_code ka_steering_finish(ka_steering *s, double deadline_s, ka_error *error)
{
    ka_branches_seen seen = s->users_runner->target->branches;
    bool in_time = join(s, deadline_s);
    s->prober.deadline_s = deadline_s;
    if (seen == KA_BRANCHES_NO_SOURCE)
        lack_source(s);
    if (seen == KA_BRANCHES_LIVE) {
        s->prober.live = true;
        explore(s, s->users_runner);
        in_time = deadline_s <= 0 || ka_now_s() < deadline_s;
    }
    if (s->prober.failed || s->agenda.failed)
        return ka_fail_memory(error);
    if (s->prober.trouble.code == KA_CANCELLED && s->prober.live)
        return ka_fail(error, KA_CANCELLED, "%s", s->prober.trouble.message);
    if (!in_time) {
        s->late = true;
        s->agenda.count = 0;
        s->branches = (ka_branches){0};
    }
    return KA_OK;
}

ka_code ka_steering_count_lines(ka_steering *s, const ka_case *judged, int count, ka_error *error)
{
    s->prober.work_left = allowances[s->effort].census;
    bool counted = s->branches.state != KA_STEERING_DONE ||
                   ka_census_take(&s->branches.census, &s->prober, judged, count);
    return counted ? KA_OK : ka_fail_memory(error);
}

void ka_steering_close(ka_steering *s)
{
    s->unwanted = true;
    join(s, 0);
    ka_runner_stop(&s->runner);
    if (s->arena_open)
        ka_arena_close(&s->arena);
    ka_target_free(&s->target);
    ka_explorer_free(&s->explorer);
    ka_prober_free(&s->prober);
    free(s->agenda.cases);
}
