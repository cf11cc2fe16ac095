/** The workers that time one point, and single batches run by them. */
#ifndef KA_BENCH_WORKERS_H
#define KA_BENCH_WORKERS_H

#include "bench/job.h"
#include "bench/ring.h"
#include "target/session.h"

#include <sched.h>

/** One pass, forward or backward. The full mode adds up two, unless one kernel does both. */
typedef struct ka_timed_pass {
    int index; /**< KA_FORWARD or KA_BACKWARD */
    ka_ring ring;
    bool runs[KA_PARTIES], staged[KA_PARTIES];
    ka_session sessions[KA_PARTIES];
    int64_t workspace_bytes[KA_PARTIES];
    bool prepares[KA_PARTIES];
    unsigned prepared[KA_PARTIES]; /**< the tensors that its --prepare line names */
} ka_timed_pass;

/** A kernel that went wrong while it was being timed. */
typedef struct ka_timed_fault {
    ka_finding finding;
    int pass, side;
    ka_case c;
} ka_timed_fault;

enum { KA_KEPT_PREPARATIONS = 255 };

/** Set the first five fields and zero the rest. Do not copy it. Once `fault` has a fault, whatever
 * was running returns KA_CANCELLED. */
typedef struct ka_workers {
    ka_bench_job *job;
    int parties, threads;
    bool cold;
    uint32_t *seed; /**< of the next timed input */

    /* Between rounds, `parties` may drop the control and take it up again. */
    ka_timed_pass passes[2];
    int pass_count;
    bool isolated, alike; /**< every kernel runs in a worker; all hand over in the same way */
    cpu_set_t home, cores;
    int core; /**< that the judge shares with the workers' main threads, or -1 */
    ka_timed_fault fault;
    int faulty_party;
    /** By side: how often its --prepare line ran on timed inputs, and how long the latest took. */
    int64_t preparations[2];
    double prepare_s[2][KA_KEPT_PREPARATIONS];

    /* For parties whose tensors stay on a device. */
    ka_gating gating[2]; /**< by side */
    int gave_way[2];     /**< gated batches in a row whose gate did */
    int64_t moved_bytes; /**< to and from their stores, for the timed calls */
    bool audit_due;      /**< for the caller to set: however dear, the next batches are judged */
} ka_workers;

/** `cases` has the shape for each pass. Close the workers whatever this returns. */
ka_code ka_workers_open(ka_workers *workers, ka_mode mode, const ka_case cases[2], ka_error *error);
void ka_workers_close(ka_workers *workers);

/** Starts any worker that is not running, and lays out buffers for batches of `count` calls. */
ka_code ka_workers_start(ka_workers *workers, int count, ka_error *error);
/** After that, runs a party's setups. */
ka_code ka_workers_set_up(ka_workers *workers, int party, ka_error *error);
/** Runs the teardowns, and ends the workers unless they are to be kept. */
void ka_workers_dismiss(ka_workers *workers, bool keep);

/** Makes the inputs for the next timed batch of each party. */
ka_code ka_workers_draw(ka_workers *workers, ka_error *error);
/** One batch: on those inputs if `timed`, and otherwise on old ones, with its outputs ignored. */
ka_code ka_workers_run(ka_workers *workers, int party, bool timed, ka_sample *sample,
                       ka_error *error);
/** Judges the timed batch of every party whose tensors are the host's; the others' already are. */
ka_code ka_workers_judge(ka_workers *workers, ka_error *error);

/** After a fault: if experiments show that the kernel is right, but works on a stream that the gate
 * does not hold, this forgets the fault, and that side is timed without a gate from now on. */
ka_code ka_workers_doubt_gate(ka_workers *workers, ka_error *error);
/** Moves every buffer to other memory. */
ka_code ka_workers_renew(ka_workers *workers, ka_error *error);

/** The session of the party's last pass. */
const ka_session *ka_workers_session(const ka_workers *workers, int party);

#endif
