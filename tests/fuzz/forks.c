/* Preloaded into one of LLVM's programs, this stops it just before `main`, and forks a copy for each request.
 *
 * A request is a folder and the arguments, each ending in a zero. The reply is a wait status and the CPU time. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef int Main(int, char **, char **);
typedef int Start(Main *, int, char **, void *, void *, void *, void *);
static Main *real_main;

static int serve(int count, char **unused, char **environment) {
    static char request[1 << 16], *words[1 << 16];
    int socket = atoi(getenv("FUZZ_SOCKET"));
    unsetenv("LD_PRELOAD");
    for (long size; (size = read(socket, request, sizeof request)) > 0;) {
        if (!fork()) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            close(socket);
            count = 0;
            for (char *word = request; word < request + size; word += strlen(word) + 1) words[count++] = word;
            return chdir(words[0]) ? 127 : real_main(count - 1, words + 1, environ);
        }
        int status;
        struct rusage used;
        wait3(&status, 0, &used);
        long seconds = used.ru_utime.tv_sec + used.ru_stime.tv_sec;
        long reply[] = {status, seconds * 1000000 + used.ru_utime.tv_usec + used.ru_stime.tv_usec};
        write(socket, reply, sizeof reply);
    }
    _exit(0);
}

int __libc_start_main(Main *main, int count, char **words, void *init, void *fini, void *loader, void *stack) {
    real_main = main;
    return ((Start *)dlsym(RTLD_NEXT, "__libc_start_main"))(serve, count, words, init, fini, loader, stack);
}
