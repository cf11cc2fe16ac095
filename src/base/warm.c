#include "base/warm.h"

#include "base/message.h"
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MS = 25, START_TIMEOUT_S = 600, PARTING_MS = 1000 };

typedef struct program {
    struct program *next;
    ka_text key;
    ka_launched process;
    int socket;
    bool served; /* it has forked at least once */
    bool broken; /* it ended before that, and would again */
} program;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static program *programs;
static int users;

static void add_strings(ka_text *text, char *const *strings)
{
    for (; *strings; strings++)
        ka_text_add_bytes(text, *strings, strlen(*strings) + 1);
}

/* A relative path in the command or in a variable makes the folder part of it. */
static void make_key(const ka_warm_recipe *recipe, ka_text *key)
{
    char folder[PATH_MAX];
    cpu_set_t cores;
    bool counted = recipe->counts_cores && sched_getaffinity(0, sizeof cores, &cores) == 0;
    ka_text_printf(key, "%d %s\n", counted ? CPU_COUNT(&cores) : 0,
                   getcwd(folder, sizeof folder) ? folder : "");
    add_strings(key, recipe->argv);
    add_strings(key, recipe->env);
}

static bool start(program *p, const ka_warm_recipe *recipe)
{
    int sockets[2] = {-1, -1}, nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool started = nowhere >= 0 && ka_socket_pair(SOCK_SEQPACKET, sockets);
    ka_launch_policy policy = {recipe->argv, .env = recipe->env, .shared = {sockets[1]},
                               .shared_count = 1};
    started = started && ka_launch(&policy, nowhere, nowhere, &p->process);
    close(nowhere);
    close(sockets[1]);
    p->socket = sockets[0];
    p->served = false;
    if (!started)
        close(sockets[0]);
    return started;
}

/* It is given the time to wait for its keepers, or their processor time would be lost to ours. */
static void stop(program *p)
{
    if (!p->process.pid)
        return;
    shutdown(p->socket, SHUT_WR);
    poll(&(struct pollfd){p->socket, POLLIN}, 1, p->served ? PARTING_MS : 0);
    close(p->socket);
    ka_launched_end(&p->process);
}

static program *find(const ka_warm_recipe *recipe)
{
    ka_text key = {0};
    make_key(recipe, &key);
    program *p = key.failed ? NULL : programs;
    while (p && (p->key.length != key.length || memcmp(p->key.data, key.data, key.length) != 0))
        p = p->next;
    if (!p && !key.failed && (p = malloc(sizeof *p))) {
        *p = (program){programs, key};
        return programs = p;
    }
    ka_text_free(&key);
    return p;
}

/* Hands the sockets to the recipe's program, which is started if it is not running. */
static program *ask(const ka_warm_recipe *recipe, const int sockets[2])
{
    pthread_mutex_lock(&lock);
    program *p = users ? find(recipe) : NULL;
    if (p && p->process.pid && ka_launched_has_exited(&p->process)) {
        p->broken = !p->served;
        stop(p);
    }
    if (p && !p->broken && !p->process.pid)
        p->broken = !start(p, recipe);
    bool sent = p && !p->broken && ka_message_send(p->socket, "", 1, sockets, 2);
    pthread_mutex_unlock(&lock);
    return sent ? p : NULL;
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

bool ka_warm_fork(const ka_warm_recipe *recipe, ka_launched *launched, int *channel)
{
    int keeper[2] = {-1, -1}, told[2] = {-1, -1};
    bool paired = ka_socket_pair(SOCK_SEQPACKET, keeper) && ka_socket_pair(SOCK_STREAM, told);
    program *p = paired ? ask(recipe, (int[]){keeper[1], told[1]}) : NULL;
    close(keeper[1]);
    close(told[1]);
    pid_t pid = p ? await_id(keeper[0]) : 0;
    if (!pid) {
        close(keeper[0]);
        close(told[0]);
        return false;
    }
    pthread_mutex_lock(&lock);
    p->served = true;
    pthread_mutex_unlock(&lock);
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

bool ka_warm_release(const ka_launch_policy *policy, int output, int errors, pid_t pid, int channel)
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

siginfo_t ka_warm_wait(int keeper, int options)
{
    int answer[3];
    if (!ka_message_send(keeper, &options, sizeof options, NULL, 0) ||
        ka_message_receive(keeper, answer, sizeof answer, NULL, 0) != sizeof answer)
        memcpy(answer, (int[]){1, CLD_KILLED, SIGKILL}, sizeof answer);
    siginfo_t about = {.si_code = answer[1]};
    about.si_pid = answer[0];
    about.si_status = answer[2];
    return about;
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
        stop(p);
        ka_text_free(&p->key);
        free(p);
    }
    pthread_mutex_unlock(&lock);
}
