/** What a runner and its worker say to each other, over a packet socket. The worker greets with a
 * KA_REPLY_DONE, whose outcome is KA_ABORTED if it could not load the kernel. */
#ifndef KA_TARGET_PROTOCOL_H
#define KA_TARGET_PROTOCOL_H

#include "target/arena.h"
#include "target/invoke.h"

/** Where a new worker finds the socket and the arena's file. */
enum { KA_WORKER_SOCKET = 3, KA_WORKER_ARENA = 4 };

typedef enum ka_request_kind { KA_REQUEST_CALL, KA_REQUEST_WORKSPACE } ka_request_kind;

typedef struct ka_request {
    ka_request_kind kind;
    ka_slot slots[KA_MAX_BUFFERS];
    /** The call's pointers are the judge's. With the judge's address of each slot, the worker
     * turns them into its own. */
    uintptr_t starts[KA_MAX_BUFFERS];
    ka_call call;
} ka_request;

typedef enum ka_reply_kind { KA_REPLY_DONE = 1, KA_REPLY_SET_UP } ka_reply_kind;

typedef struct ka_reply {
    ka_reply_kind kind;
    bool has_setup;             /**< in the greeting */
    char note[sizeof((ka_error){0}).message]; /**< likewise: the kernel's, or why there is none */
    ka_outcome outcome;
} ka_reply;

#endif
