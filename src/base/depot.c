#include "base/depot.h"

#include "base/message.h"
#include "base/warm.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define VARIABLE "KASSAY_DEPOT"

/* One problem's shelf may take this share of the limit, so that a few others fit beside it. */
enum { SHELF_SHARE = 2 };

static int joined = -1;

static int find_shelf(ka_depot *depot, const ka_label *label)
{
    struct ka_depot_shelf *shelves = depot->shelves;
    int at = 0;
    while (at < depot->shelf_count && !ka_label_equal(&shelves[at].label, label))
        at++;
    struct ka_depot_shelf wanted = {*label, -1};
    if (at < depot->shelf_count)
        wanted = shelves[at];
    else if ((wanted.file = ka_shelf_make(depot->limit_bytes / SHELF_SHARE)) < 0)
        return -1;
    else if (at == KA_MOST_SHELVES)
        close(shelves[--at].file);
    else
        depot->shelf_count++;
    memmove(shelves + 1, shelves, (size_t)at * sizeof *shelves);
    shelves[0] = wanted;

    /* A check that is using a dropped shelf keeps it until it ends. */
    int kept = 0;
    for (int64_t bytes = 0; kept < depot->shelf_count; kept++)
        if ((bytes += ka_shelf_bytes(shelves[kept].file)) > depot->limit_bytes && kept)
            break;
    while (depot->shelf_count > kept)
        close(shelves[--depot->shelf_count].file);
    return wanted.file;
}

/* A label comes with a socket for the answer. Anything shorter is a request to fork. */
static void *serve(void *context)
{
    ka_depot *depot = context;
    ka_label label;
    int files[KA_WARM_FILES];
    for (ssize_t count; (count = ka_message_receive(depot->sockets[0], &label, sizeof label, files,
                                                    KA_WARM_FILES)) > 0;) {
        int shelf = count == sizeof label ? find_shelf(depot, &label) : -1;
        if (shelf >= 0)
            ka_message_send(files[0], "", 1, &shelf, 1);
        else if (count != sizeof label)
            ka_warm_serve(files);
        for (int i = 0; i < KA_WARM_FILES; i++)
            close(files[i]);
    }
    return NULL;
}

ka_code ka_depot_open(ka_depot *depot, int64_t limit_bytes, ka_error *error)
{
    depot->limit_bytes = limit_bytes;
    if (!ka_socket_pair(SOCK_SEQPACKET, depot->sockets))
        return ka_fail_errno(error, "cannot make a socket");
    if ((errno = pthread_create(&depot->thread, NULL, serve, depot))) {
        ka_code code = ka_fail_errno(error, "cannot start a thread");
        close(depot->sockets[0]);
        close(depot->sockets[1]);
        return code;
    }
    ka_warm_begin();
    depot->open = true;
    return KA_OK;
}

void ka_depot_admit(const ka_depot *depot, ka_launch_policy *policy, ka_strings *env)
{
    bool inherits = !env->count;
    for (char **variable = environ; inherits && *variable; variable++)
        ka_strings_add(env, *variable);
    ka_strings_printf(env, VARIABLE "=%d", KA_FIRST_SHARED_FILE + policy->shared_count);
    policy->shared[policy->shared_count++] = depot->sockets[1];
    policy->env = env->items;
}

void ka_depot_close(ka_depot *depot)
{
    if (!depot->open)
        return;
    shutdown(depot->sockets[1], SHUT_WR);
    pthread_join(depot->thread, NULL);
    close(depot->sockets[0]);
    close(depot->sockets[1]);
    while (depot->shelf_count)
        close(depot->shelves[--depot->shelf_count].file);
    ka_warm_end();
    depot->open = false;
}

void ka_depot_join(void)
{
    int64_t file = -1;
    int type = 0;
    const char *number = getenv(VARIABLE);
    if (number && ka_parse_int(number, &file) && file >= KA_FIRST_SHARED_FILE && file <= INT_MAX &&
        getsockopt((int)file, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
        type == SOCK_SEQPACKET && fcntl((int)file, F_SETFD, FD_CLOEXEC) == 0)
        ka_warm_delegate(joined = (int)file);
    unsetenv(VARIABLE);
}

bool ka_depot_is_joined(void)
{
    return joined >= 0;
}

bool ka_depot_shelf(const ka_label *label, ka_shelf *shelf)
{
    int answer[2];
    *shelf = (ka_shelf){-1};
    if (joined < 0 || !ka_socket_pair(SOCK_SEQPACKET, answer))
        return false;
    bool asked = ka_message_send(joined, label, sizeof *label, &answer[1], 1);
    close(answer[1]);
    if (asked)
        ka_message_receive(answer[0], &(char){0}, 1, &shelf->file, 1);
    close(answer[0]);
    return shelf->file >= 0;
}
