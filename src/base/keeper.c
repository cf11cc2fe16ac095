#include "base/keeper.h"

#include "base/file.h"
#include "base/marks.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The janitor waits for the lifeline to close, and then does what ka_keeper_close() did not. It is
 * a shell, since a fork would hold on to a notebook's memory, and a second kassay would fall to the
 * same `killall`. Its arguments are the mark and the folder. */
static const char janitor[] =
    "trap '' HUP INT TERM; read -r nothing <&3\n"
    "for round in 1 2 3 4 5 6 7 8 9; do\n"
    "    found=$(grep -ls \"^Max file locks  *$1 \" /proc/[0-9]*/limits | cut -d/ -f3)\n"
    "    [ -n \"$found\" ] || break\n"
    "    kill -KILL $found\n"
    "done\n"
    "for claim in \"$2\"/" KA_SHM_CLAIM "*; do\n"
    "    [ ! -e \"$claim\" ] || rm -f \"/dev/shm/${claim#\"$2\"/" KA_SHM_CLAIM "}\"\n"
    "done\n"
    "chmod -R u+rwx \"$2\"; rm -rf \"$2\"\n";

static ka_code make_folder(char folder[PATH_MAX], ka_error *error)
{
    char cache[PATH_MAX], absolute[PATH_MAX];
    KA_TRY(ka_cache_folder(cache, error));
    KA_TRY(ka_path_join(folder, realpath(cache, absolute) ? absolute : cache, "run-XXXXXX", error));
    return mkdtemp(folder) ? KA_OK : ka_fail_errno(error, "cannot make a folder in %s", cache);
}

ka_code ka_keeper_open(ka_keeper *keeper, ka_error *error)
{
    KA_TRY(make_folder(keeper->folder, error));
    char mark[32];
    keeper->mark = ka_mark_new();
    ka_format(mark, sizeof mark, "%" PRIu64, keeper->mark);
    int ends[2] = {-1, -1}, nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool piped = nowhere >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    ka_launch_policy policy = {
        (char *[]){"/bin/sh", "-c", (char *)janitor, "janitor", mark, keeper->folder, NULL},
        .env = (char *[]){"PATH=/usr/bin:/bin:/run/current-system/sw/bin", NULL},
        .shared = {ends[0]},
        .shared_count = 1,
        .mark = RLIM_INFINITY, /* or an outer keeper would kill it before it had cleared up */
        .outlives = true};
    ka_code code = piped && ka_launch(&policy, nowhere, nowhere, &keeper->janitor)
                       ? KA_OK
                       : ka_fail_errno(error, "cannot run /bin/sh");
    close(nowhere);
    close(ends[0]);
    keeper->lifeline = ends[1];
    if (code != KA_OK) {
        close(ends[1]);
        rmdir(keeper->folder);
    }
    return code;
}

const char *ka_openmp_registration(pid_t pid, char name[64])
{
    ka_format(name, 64, "__KMP_REGISTERED_LIB_%d_%u", (int)pid, (unsigned)getuid());
    return name;
}

void ka_keeper_adopt(const ka_keeper *keeper, pid_t pid)
{
    char name[64], path[PATH_MAX + 80];
    ka_mark_apply(pid, keeper->mark);
    ka_format(path, sizeof path, "%s/" KA_SHM_CLAIM "%s", keeper->folder,
              ka_openmp_registration(pid, name));
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file >= 0)
        close(file);
}

static void remove_claimed(const char *folder)
{
    char path[PATH_MAX];
    DIR *listing = opendir(folder);
    for (struct dirent *item; listing && (item = readdir(listing));)
        if (strncmp(item->d_name, KA_SHM_CLAIM, strlen(KA_SHM_CLAIM)) == 0 &&
            ka_path_join(path, "/dev/shm", item->d_name + strlen(KA_SHM_CLAIM), NULL) == KA_OK)
            unlink(path);
    if (listing)
        closedir(listing);
}

void ka_keeper_close(ka_keeper *keeper)
{
    if (!keeper->janitor.pid)
        return;
    ka_marked_kill(keeper->mark);
    remove_claimed(keeper->folder);
    ka_folder_remove(keeper->folder);
    /* A tree that is too deep to name, or that shuts its owner out, is the janitor's. */
    siginfo_t about;
    if (access(keeper->folder, F_OK) == 0 && send(keeper->lifeline, "\n", 1, MSG_NOSIGNAL) == 1)
        waitid(P_PID, (id_t)keeper->janitor.pid, &about, WEXITED | WNOWAIT);
    ka_launched_end(&keeper->janitor);
    close(keeper->lifeline);
}
