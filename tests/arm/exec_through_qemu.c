/* Preloaded into AArch64 programs under qemu-user, so that they can start one another on a machine
 * whose kernel knows nothing of that format. qemu sets LD_PRELOAD anew for each. */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void spare_the_hosts_programs(void)
{
    unsetenv("LD_PRELOAD");
}

int execvpe(const char *file, char *const argv[], char *const envp[])
{
    int (*real)(const char *, char *const[], char *const[]);
    *(void **)&real = dlsym(RTLD_NEXT, "execvpe");
    Elf64_Ehdr header = {0};
    int program = open(file, O_RDONLY | O_CLOEXEC), count = 0;
    if (program < 0 || read(program, &header, sizeof header) < 0 || header.e_machine != EM_AARCH64)
        return real(file, argv, envp);
    while (argv[count])
        count++;
    char *words[count + 4];
    words[0] = "qemu-aarch64";
    words[1] = "-0";
    words[2] = argv[0];
    words[3] = (char *)file;
    for (int i = 1; i <= count; i++)
        words[3 + i] = argv[i];
    return real(words[0], words, envp);
}
