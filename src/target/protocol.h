/** What a runner and its worker say to each other, over a packet socket. The worker greets with a
 * KA_REPLY_DONE, whose outcome is KA_ABORTED if it could not load the kernel. */
#ifndef KA_TARGET_PROTOCOL_H
#define KA_TARGET_PROTOCOL_H

#include "target/arena.h"
#include "target/stopwatch.h"

/** Where a new worker finds the socket and the arena's file. */
enum { KA_WORKER_SOCKET = 3, KA_WORKER_ARENA = 4 };

typedef enum ka_request_kind {
    KA_REQUEST_CALL,
    KA_REQUEST_WORKSPACE,
    KA_REQUEST_THREADS,
    KA_REQUEST_ORDER, /**< for the device's store; it may also come between batches */
    /* A timing session. Each is answered with KA_REPLY_READY, until the session is DONE. */
    KA_REQUEST_SESSION,
    KA_REQUEST_BATCH /**< one of no calls ends the session */
} ka_request_kind;

typedef struct ka_request {
    ka_request_kind kind;
    ka_slot slots[KA_MAX_BUFFERS];
    /** The call's pointers are the judge's. With the judge's address of each slot, the worker
     * turns them into its own. */
    uintptr_t starts[KA_MAX_BUFFERS];
    ka_call call;
    ka_batching batching; /**< of a session */
    int count;            /**< of a batch */
    bool preparing;       /**< likewise, as in ka_driver */
} ka_request;

typedef enum ka_reply_kind {
    KA_REPLY_DONE = 1,
    KA_REPLY_SET_UP,
    KA_REPLY_READY,
    KA_REPLY_MEETING /**< a staged kernel is at one end of its lap, and waits for any request */
} ka_reply_kind;

typedef struct ka_reply {
    ka_reply_kind kind;
    bool has_setup;                           /**< in the greeting */
    char note[sizeof((ka_error){0}).message]; /**< likewise: the kernel's, or why there is none */
    ka_outcome outcome;
    bool runs_forward; /**< in the greeting */
    ka_lap lap;        /**< of the batch just run */
    ka_facts facts;
    int page_bytes, vector_bits; /**< in the greeting; the latter as ka_vectors_in_use() says */
} ka_reply;

#endif
