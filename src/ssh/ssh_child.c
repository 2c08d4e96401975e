#include "ssh/ssh_child.h"

#include "host/process.h"
#include "host/signals.h"
#include "ssh/prompt.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAMS = 3, CANNOT_RUN = 127 };

/* The program is shell text, as in GNU parallel. The host is only ever an argument. */
static void write_command(const struct login *login, struct words *argv)
{
    words_add(argv, "env");
    if (!login->program) {
        words_add(argv, "/bin/sh");
        return;
    }
    prompt_add_variables(argv);
    words_add(argv, "/bin/sh");
    words_add(argv, "-c");
    words_adopt(argv, alloc_format("exec env %s \"$@\"", login->program));
    words_add(argv, "sh");
    if (login->port) {
        words_add(argv, "-p");
        words_adopt(argv, alloc_format("%u", login->port));
    }
    words_add(argv, login->destination);
    words_add(argv, "sh");
}

/* It stays in our process group, where it can ask for a password. So it must ignore what the
 * terminal sends: the run decides what those signals mean for the tasks. */
static _Noreturn void become_ssh(pid_t parent, const int ends[STREAMS], char *const *argv)
{
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    signal(SIGXCPU, SIG_IGN);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int fd = 0; fd < STREAMS; fd++)
        dup2(ends[fd], fd);
    if (signals_on_parent_death(parent, SIGTERM))
        execv("/usr/bin/env", argv);
    _exit(CANNOT_RUN);
}

static void close_all(const int *fds, int count)
{
    for (int i = 0; i < count; i++)
        close(fds[i]);
}

static bool fork_ssh(struct ssh_child *child, const struct login *login, const int ends[STREAMS])
{
    struct words argv = {0};
    write_command(login, &argv);
    const pid_t parent = getpid();
    child->pid = fork();
    if (child->pid == 0)
        become_ssh(parent, ends, argv.items);
    words_free(&argv);
    return child->pid > 0;
}

bool ssh_child_start(struct ssh_child *child, const struct login *login, struct error *error)
{
    int ends[STREAMS];
    int made = 0;
    for (int pair[2]; made < STREAMS && pipe2(pair, O_CLOEXEC) == 0; made++) {
        child->pipes[made] = pair[made == STDIN_FILENO];
        ends[made] = pair[made != STDIN_FILENO];
    }
    const bool started =
        (made == STREAMS && fork_ssh(child, login, ends)) || fail_errno(error, "cannot start ssh");
    close_all(ends, made);
    if (!started)
        close_all(child->pipes, made);
    return started;
}

int ssh_child_reap(const struct ssh_child *child, uint64_t deadline_ms)
{
    if (!process_await(child->pid, deadline_ms))
        kill(child->pid, SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
