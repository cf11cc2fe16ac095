#include "target/session.h"

#include <math.h>
#include <sched.h>

enum { SETUP_TIMEOUT_S = 600, TEARDOWN_TIMEOUT_S = 10 };

/* Returns when the worker was let go. */
static double thaw_with(ka_session *session, ka_request_kind kind, const ka_batch *batch)
{
    ka_request request = ka_runner_request(&session->runner, kind, &session->call);
    request.batching = session->batching;
    request.count = batch ? batch->count : 0;
    request.preparing = batch && batch->preparing;
    ka_child_send(&session->runner.child, &request);
    double thawed_s = ka_now_s();
    ka_runner_thaw(&session->runner);
    return thawed_s;
}

static bool await(ka_session *session, ka_reply_kind kind, double timeout_s, ka_reply *reply)
{
    ka_child_await(&session->runner.child, timeout_s, reply);
    return reply->kind == kind && session->runner.child.process.pid;
}

static ka_code left_early(ka_error *error)
{
    return ka_fail(error, KA_INVALID,
                   "the kernel's line leaves by 'return', so it cannot be called again and again");
}

/* The worker's answer was not the one due, so the session is over. */
static ka_code broken(ka_session *session, const ka_reply *reply, ka_outcome *outcome,
                      ka_error *error)
{
    *outcome = reply->outcome;
    session->open = false;
    ka_runner_stop(&session->runner);
    if (outcome->ending == KA_ABORTED)
        return ka_fail(error, KA_CANCELLED, "%s", outcome->message);
    return outcome->ending == KA_RETURNED ? left_early(error) : KA_OK;
}

ka_code ka_session_start(ka_session *session, ka_outcome *outcome, ka_error *error)
{
    ka_runner_thaw(&session->runner);
    KA_TRY(ka_runner_start(&session->runner, error));
    KA_TRY(ka_runner_ask(&session->runner, KA_REQUEST_WORKSPACE, &session->call, session->timeout_s,
                         outcome, error));
    ka_runner_freeze(&session->runner);
    return KA_OK;
}

ka_code ka_session_open(ka_session *session, ka_outcome *outcome, ka_error *error)
{
    *outcome = (ka_outcome){KA_RETURNED};
    session->open = true;
    session->facts = (ka_facts){0};
    if (!ka_runner_is_isolated(&session->runner))
        return KA_OK;
    ka_reply reply;
    thaw_with(session, KA_REQUEST_SESSION, NULL);
    if (!await(session, KA_REPLY_READY, SETUP_TIMEOUT_S, &reply)) {
        reply.outcome.in_setup = session->runner.has_setup;
        return broken(session, &reply, outcome, error);
    }
    ka_runner_freeze(&session->runner);
    return KA_OK;
}

/* The lap must lie within the judge's own, on the clock that all processes share. */
static void read_lap(ka_session *session, const ka_lap *lap, const ka_facts *facts,
                     const double window_s[2], ka_sample *sample)
{
    const double least_s = 1e-9;
    session->false_clock = !(window_s[0] <= lap->start_s && lap->start_s <= lap->stop_s &&
                             lap->stop_s <= window_s[1] && isfinite(lap->processor_s));
    double own_s = lap->device_s >= 0 ? lap->device_s : lap->stop_s - lap->start_s;
    sample->judge_s = fmax(window_s[1] - window_s[0], least_s);
    sample->worker_s = fmin(fmax(own_s, least_s), sample->judge_s);
    sample->judge_s += isfinite(lap->overtime_s) ? fmax(lap->overtime_s, 0) : 0;
    sample->processor_s = fmax(lap->processor_s, 0);
    session->facts = *facts;
    session->facts.device[sizeof facts->device - 1] = '\0';
    session->facts.timer[sizeof facts->timer - 1] = '\0';
}

static void collect(ka_session *session, const ka_batch *batch, const ka_lap *lap)
{
    if (batch->take)
        batch->take(batch->context);
    session->late =
        !session->batching.staged &&
        lap->glimpse != ka_outputs_glimpse(&session->call, &session->batching, batch->count);
}

/* A staged kernel waits for the judge at both ends of its lap. */
static bool meet(ka_session *session, ka_reply *reply, double *met_s)
{
    if (!await(session, KA_REPLY_MEETING, session->timeout_s, reply))
        return false;
    *met_s = ka_now_s();
    ka_child_send(&session->runner.child, &(ka_request){KA_REQUEST_BATCH});
    return true;
}

static ka_code time_in_worker(ka_session *session, const ka_batch *batch, ka_sample *sample,
                              ka_outcome *outcome, ka_error *error)
{
    if (batch->core >= 0) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(batch->core, &one);
        sched_setaffinity(session->runner.child.process.pid, sizeof one, &one);
    }
    if (batch->put)
        batch->put(batch->context);

    ka_reply reply;
    bool staged = session->batching.staged;
    double window_s[2] = {thaw_with(session, KA_REQUEST_BATCH, batch)};
    if ((staged && !(meet(session, &reply, &window_s[0]) && meet(session, &reply, &window_s[1]))) ||
        !await(session, KA_REPLY_READY, session->timeout_s, &reply))
        return broken(session, &reply, outcome, error);
    double frozen_s = ka_runner_freeze(&session->runner);
    if (!staged)
        window_s[1] = frozen_s;

    collect(session, batch, &reply.lap);
    read_lap(session, &reply.lap, &reply.facts, window_s, sample);
    return KA_OK;
}

typedef struct one_batch {
    ka_stopwatch watch;
    ka_session *session;
    const ka_batch *batch;
    int visits;
} one_batch;

static int next_here(ka_stopwatch *watch)
{
    one_batch *here = (one_batch *)watch;
    bool first = here->visits++ == 0;
    if (!first)
        collect(here->session, here->batch, &watch->lap);
    else if (here->batch->put)
        here->batch->put(here->batch->context);
    return first ? here->batch->count : 0;
}

static ka_code time_here(ka_session *session, const ka_batch *batch, ka_sample *sample,
                         ka_outcome *outcome, ka_error *error)
{
    one_batch here = {{.next = next_here}, session, batch};
    if (!ka_stopwatch_run(&here.watch, session->runner.target->kernel, &session->call,
                          &session->batching, outcome))
        return ka_fail_memory(error);
    if (outcome->ending == KA_ABORTED)
        return ka_fail(error, KA_CANCELLED, "%s", outcome->message);
    if (outcome->ending == KA_RETURNED && here.visits < 2)
        return left_early(error);
    const ka_lap *lap = &here.watch.lap;
    read_lap(session, lap, &here.watch.driver.facts, (double[]){lap->start_s, lap->stop_s}, sample);
    return KA_OK;
}

ka_code ka_session_time(ka_session *session, const ka_batch *batch, ka_sample *sample,
                        ka_outcome *outcome, ka_error *error)
{
    outcome->ending = KA_RETURNED;
    return ka_runner_is_isolated(&session->runner)
               ? time_in_worker(session, batch, sample, outcome, error)
               : time_here(session, batch, sample, outcome, error);
}

void ka_session_close(ka_session *session)
{
    if (session->open && session->runner.child.process.pid) {
        ka_reply reply;
        thaw_with(session, KA_REQUEST_BATCH, NULL);
        if (await(session, KA_REPLY_DONE, TEARDOWN_TIMEOUT_S, &reply))
            ka_runner_freeze(&session->runner);
        else
            ka_runner_stop(&session->runner);
    }
    session->open = false;
}
