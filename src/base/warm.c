#include "base/warm.h"

#include "base/file.h"
#include "base/message.h"
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TICK_MS = 25, START_TIMEOUT_S = 600, PARTING_MS = 1000, MOST_RECIPE_BYTES = 16 << 20 };

/* A recipe as bytes starts with this. Its strings follow, each with its null byte: the folder,
 * since a path in the others may be relative, the arguments and the variables. */
typedef struct recipe_head {
    cpu_set_t cores; /* alone no part of what tells recipes apart */
    int core_count, argument_count;
} recipe_head;

typedef struct program {
    struct program *next;
    ka_text recipe;
    ka_launched process;
    int socket;
    bool broken; /* it ended before it was ready, and would again */
} program;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static program *programs;
static int users, delegate = -1;

static void add_strings(ka_text *text, char *const *strings)
{
    for (; *strings; strings++)
        ka_text_add_bytes(text, *strings, strlen(*strings) + 1);
}

static void write_recipe(const ka_warm_recipe *recipe, ka_text *bytes)
{
    char folder[PATH_MAX];
    recipe_head head = {0};
    if (recipe->counts_cores && sched_getaffinity(0, sizeof head.cores, &head.cores) == 0)
        head.core_count = CPU_COUNT(&head.cores);
    while (recipe->argv[head.argument_count])
        head.argument_count++;
    ka_text_add_bytes(bytes, &head, sizeof head);
    add_strings(bytes, (char *[]){getcwd(folder, sizeof folder) ? folder : "", NULL});
    add_strings(bytes, recipe->argv);
    add_strings(bytes, recipe->env);
}

/* It inherits the calling thread's cores, and must find as many as the recipe's author had. */
static bool launch_on(const recipe_head *head, const ka_launch_policy *policy, ka_launched *process)
{
    cpu_set_t own;
    bool moved = head->core_count && sched_getaffinity(0, sizeof own, &own) == 0 &&
                 sched_setaffinity(0, sizeof head->cores, &head->cores) == 0;
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool started = nowhere >= 0 && ka_launch(policy, nowhere, nowhere, process);
    close(nowhere);
    if (moved)
        sched_setaffinity(0, sizeof own, &own);
    return started;
}

static bool start(program *p)
{
    recipe_head head;
    ka_strings argv = {0}, env = {0};
    const char *at = p->recipe.data + sizeof head, *end = p->recipe.data + p->recipe.length;
    const char *folder = at;
    memcpy(&head, p->recipe.data, sizeof head);
    for (int i = 0; (at += strlen(at) + 1) < end; i++)
        ka_strings_add(i < head.argument_count ? &argv : &env, at);
    int sockets[2] = {-1, -1};
    bool started = argv.count && !argv.failed && !env.failed &&
                   ka_socket_pair(SOCK_SEQPACKET, sockets) &&
                   launch_on(&head,
                             &(ka_launch_policy){argv.items, .env = env.items,
                                                 .folder = *folder ? folder : NULL,
                                                 .shared = {sockets[1]}, .shared_count = 1},
                             &p->process);
    close(sockets[1]);
    p->socket = sockets[0];
    if (!started)
        close(sockets[0]);
    ka_strings_free(&argv);
    ka_strings_free(&env);
    return started;
}

/* Returns whether it was ever ready. If so it is given the time to wait for its keepers, or their
 * processor time would be lost to ours. */
static bool stop(program *p)
{
    /* A program that died with requests unread leaves an error, which the first try takes. */
    bool ready = false;
    for (int i = 0; i < 2 && !ready; i++)
        ready = recv(p->socket, &(char){0}, 1, MSG_DONTWAIT) == 1;
    shutdown(p->socket, SHUT_WR);
    poll(&(struct pollfd){p->socket, POLLIN}, 1, ready ? PARTING_MS : 0);
    close(p->socket);
    ka_launched_end(&p->process);
    return ready;
}

/* May take over the recipe. */
static program *find(ka_text *recipe)
{
    const size_t from = offsetof(recipe_head, core_count);
    if (recipe->failed || recipe->length <= sizeof(recipe_head))
        return NULL;
    program *p = programs;
    while (p && (p->recipe.length != recipe->length ||
                 memcmp(p->recipe.data + from, recipe->data + from, recipe->length - from) != 0))
        p = p->next;
    if (!p && (p = malloc(sizeof *p))) {
        *p = (program){programs, *recipe};
        *recipe = (ka_text){0};
        programs = p;
    }
    return p;
}

/* Hands the sockets to the recipe's program, which is started if it is not running. */
static bool ask_own(ka_text *recipe, const int sockets[2])
{
    pthread_mutex_lock(&lock);
    program *p = users ? find(recipe) : NULL;
    if (p && p->process.pid && ka_launched_has_exited(&p->process))
        p->broken = !stop(p);
    if (p && !p->broken && !p->process.pid)
        p->broken = !start(p);
    bool sent = p && !p->broken && ka_message_send(p->socket, "", 1, sockets, 2);
    pthread_mutex_unlock(&lock);
    return sent;
}

/* The recipe goes in a file, since an environment may be larger than a packet. */
static bool ask_delegate(const ka_text *recipe, const int sockets[2])
{
    int files[KA_WARM_FILES] = {sockets[0], sockets[1], memfd_create("recipe", MFD_CLOEXEC)};
    bool sent = !recipe->failed &&
                pwrite(files[2], recipe->data, recipe->length, 0) == (ssize_t)recipe->length &&
                ka_message_send(delegate, "", 1, files, KA_WARM_FILES);
    close(files[2]);
    return sent;
}

void ka_warm_delegate(int socket)
{
    delegate = socket;
}

void ka_warm_serve(const int files[KA_WARM_FILES])
{
    ka_text recipe = {0};
    if (ka_file_read_rest(files[2], "a recipe", MOST_RECIPE_BYTES, &recipe, NULL) == KA_OK)
        ask_own(&recipe, files);
    ka_text_free(&recipe);
}

static pid_t await_id(int keeper)
{
    double deadline_s = ka_now_s() + START_TIMEOUT_S;
    while (poll(&(struct pollfd){keeper, POLLIN}, 1, TICK_MS) <= 0)
        if (ka_interrupts_pending() || ka_now_s() > deadline_s)
            return 0;
    int id = 0;
    return ka_message_receive(keeper, &id, sizeof id, NULL, 0) == sizeof id && id > 1 ? id : 0;
}

static bool fork_process(const ka_warm_recipe *recipe, ka_launched *launched, int *channel)
{
    int keeper[2] = {-1, -1}, told[2] = {-1, -1};
    bool paired = ka_socket_pair(SOCK_SEQPACKET, keeper) && ka_socket_pair(SOCK_STREAM, told);
    ka_text bytes = {0};
    write_recipe(recipe, &bytes);
    const int sockets[] = {keeper[1], told[1]};
    bool asked =
        paired && (delegate >= 0 ? ask_delegate(&bytes, sockets) : ask_own(&bytes, sockets));
    ka_text_free(&bytes);
    close(keeper[1]);
    close(told[1]);
    pid_t pid = asked ? await_id(keeper[0]) : 0;
    if (!pid) {
        close(keeper[0]);
        close(told[0]);
        return false;
    }
    launched->pid = pid;
    launched->keeper = keeper[0];
    *channel = told[0];
    return true;
}

static bool has_entry(char *const *env, const char *entry)
{
    while (*env && strcmp(*env, entry) != 0)
        env++;
    return *env != NULL;
}

/* The count of arguments, they, and the variables that differ; a null byte ends each. */
static void write_orders(const ka_launch_policy *policy, ka_text *orders)
{
    int count = 0;
    while (policy->argv[count])
        count++;
    ka_text_printf(orders, "%d", count);
    ka_text_add_bytes(orders, "", 1);
    add_strings(orders, policy->argv);
    for (char *const *entry = policy->env ? policy->env : environ; *entry; entry++)
        if (!has_entry(policy->warm->env, *entry))
            ka_text_add_bytes(orders, *entry, strlen(*entry) + 1);
}

static bool release(const ka_launch_policy *policy, int output, int errors, pid_t pid, int channel)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        sched_setaffinity(pid, sizeof cores, &cores);
    int folder = open(".", O_PATH | O_CLOEXEC);
    int input = open(policy->input ? policy->input : "/dev/null", O_RDONLY | O_CLOEXEC);
    int files[1 + KA_FIRST_SHARED_FILE + KA_MAX_SHARED_FILES] = {folder, input, output, errors};
    int count = 1 + KA_FIRST_SHARED_FILE;
    for (int i = 0; i < policy->shared_count; i++)
        files[count++] = policy->shared[i];
    ka_text orders = {0};
    write_orders(policy, &orders);
    bool told = folder >= 0 && input >= 0 && !orders.failed &&
                ka_message_send(channel, orders.data, orders.length, files, count);
    int failure = errno;
    ka_text_free(&orders);
    shutdown(channel, SHUT_WR);
    close(input);
    close(folder);
    errno = failure;
    return told;
}

ka_warm_recipe ka_warm_recipe_of(char *const *argv, char *const *env, bool counts_cores)
{
    return (ka_warm_recipe){fork_process, release, argv, env, counts_cores};
}

void ka_warm_begin(void)
{
    pthread_mutex_lock(&lock);
    users++;
    pthread_mutex_unlock(&lock);
}

void ka_warm_end(void)
{
    pthread_mutex_lock(&lock);
    for (users--; !users && programs;) {
        program *p = programs;
        programs = p->next;
        if (p->process.pid)
            stop(p);
        ka_text_free(&p->recipe);
        free(p);
    }
    pthread_mutex_unlock(&lock);
}
