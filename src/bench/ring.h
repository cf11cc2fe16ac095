/** The buffers of one kernel's timed calls: an entry for each call of a batch. Parties on the host
 * share them, and the judge keeps its own copy of every input, and of each one's outputs. A party
 * on a device has its own there, of which the judge fetches only parts. */
#ifndef KA_BENCH_RING_H
#define KA_BENCH_RING_H

#include "bench/audit.h"
#include "bench/result.h"
#include "check/job.h"
#include "judge/trial.h"
#include "target/stopwatch.h"

/** Do not copy it. */
typedef struct ka_ring {
    int parties, count;
    ka_case c;
    ka_task shape;
    ka_trial trial; /**< judges every party's outputs */
    ka_arena arena;
    ka_stage stages[KA_PARTIES]; /**< each describes the first entry */
    int64_t pitch_bytes[KA_MAX_BUFFERS], margin_bytes;
    ka_runner *runners[KA_PARTIES]; /**< of those whose tensors stay on a device */
    bool on_host[KA_PARTIES];
    ka_audit audit;

    /* The judge's copies. An entry past the last holds the inputs for calls that are not timed. */
    char *inputs, *outputs[KA_PARTIES];
    int64_t offsets[KA_MAX_TENSORS + 1], input_bytes, output_bytes;
    /* All parties take turns at one workspace, so none can read what another left in it. */
    char *workspaces[KA_PARTIES];
    int tenant; /**< whose contents it holds, or -1 */
    uint32_t first_seed;
    bool accepted[KA_PARTIES];
} ka_ring;

/** The job behind a party's kernel. */
static inline int ka_party_side(int party)
{
    return party == KA_CONTROL ? KA_BASELINE : party;
}

/** Start from {0}, and close it whatever this returns. */
ka_code ka_ring_open(ka_ring *ring, const ka_job jobs[2], int parties, const ka_case *c,
                     ka_error *error);
void ka_ring_close(ka_ring *ring);
/** What one entry takes up. */
int64_t ka_ring_entry_bytes(const ka_ring *ring);
/** Gives a party its runner, or NULL if it has no part in these calls. Its tensors will stay on its
 * device if that can hold them. */
void ka_ring_try_device(ka_ring *ring, int party, ka_runner *runner);
void ka_ring_resize(ka_ring *ring, int count);
/** Lays the entries out on other pages than before, for the first so many parties. Each gets a
 * workspace, unless its size is negative, and finds its own contents there until this is next
 * called. */
ka_code ka_ring_place(ka_ring *ring, int parties, const int64_t workspace_bytes[KA_PARTIES],
                      ka_error *error);
/** Moves the entries to other pages. On the host their addresses stay. */
ka_code ka_ring_renew(ka_ring *ring, int parties, const int64_t workspace_bytes[KA_PARTIES],
                      ka_error *error);

/** Makes new inputs for every entry, from `*seed`, which moves on and never comes round again. */
ka_code ka_ring_draw(ka_ring *ring, uint32_t *seed, ka_error *error);
/** Sets out those inputs, or else ones that are never timed, and poisons the outputs. */
void ka_ring_put(ka_ring *ring, int party, bool timed, bool cold, bool gated);
/** The same in two steps, around a --prepare line that names the `prepared` tensors. Until the
 * second, all others hold inputs that are never timed. The ring must have one entry. */
void ka_ring_put_prepared(ka_ring *ring, int party, unsigned prepared, bool timed);
void ka_ring_put_rest(ka_ring *ring, int party, unsigned prepared, bool timed, bool cold);
/** Copies the party's outputs, and returns the first entry with a fault in memory, or -1. */
int ka_ring_take(ka_ring *ring, int party, ka_finding *finding);
/** Judges what was taken. If the finding has a fault, it is in entry `*entry`. */
ka_code ka_ring_judge(ka_ring *ring, int party, ka_finding *finding, int *entry, ka_error *error);

/** Both of those for a party on a device, as ka_audit_batch() does them. */
ka_code ka_ring_audit(ka_ring *ring, int party, double batch_s, bool due, ka_finding *finding,
                      int *entry, ka_error *error);

/** The first entry's latest inputs with a party's outputs, or the same part of them for every
 * party if any is on a device. It lasts until the next call of this. */
ka_code ka_ring_first(ka_ring *ring, int party, ka_task *task, ka_error *error);
/** The case that generates an entry's latest inputs. */
ka_case ka_ring_case(const ka_ring *ring, int entry);

#endif
