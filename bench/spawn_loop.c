/* spawn_loop SLOTS COUNT PROGRAM: the ceiling for any runner. It captures and records nothing. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

enum { SLOTS_MAX = 4096 };

struct job_worker {
    thrd_t thread;
    long count;
    char **argv;
};

/* Each slot has a thread, since posix_spawn blocks its caller until the exec. */
static int run_share(void *argument)
{
    const struct job_worker *share = argument;
    for (long i = 0; i < share->count; i++) {
        pid_t pid;
        int status;
        const int cause = posix_spawn(&pid, share->argv[0], NULL, NULL, share->argv, environ);
        if (cause != 0 || waitpid(pid, &status, 0) != pid || status != 0) {
            fprintf(stderr, "spawn_loop: %s: %s\n", share->argv[0],
                    cause != 0 ? strerror(cause) : "failed");
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    const long slots = argc > 3 ? strtol(argv[1], NULL, 10) : 0;
    const long count = argc > 3 ? strtol(argv[2], NULL, 10) : 0;
    if (slots < 1 || slots > SLOTS_MAX || count < 1) {
        fputs("usage: spawn_loop SLOTS COUNT PROGRAM [ARGUMENT...]\n", stderr);
        return EXIT_FAILURE;
    }
    struct job_worker shares[SLOTS_MAX];
    for (long i = 0; i < slots; i++) {
        shares[i] =
            (struct job_worker){.count = count / slots + (i < count % slots), .argv = argv + 3};
        if (thrd_create(&shares[i].thread, run_share, &shares[i]) != thrd_success) {
            fputs("spawn_loop: cannot start a thread\n", stderr);
            exit(EXIT_FAILURE);
        }
    }
    int status = EXIT_SUCCESS;
    for (long i = 0; i < slots; i++) {
        int result = EXIT_FAILURE;
        thrd_join(shares[i].thread, &result);
        status |= result;
    }
    return status;
}
