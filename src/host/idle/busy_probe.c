#include "host/idle/busy_probe.h"

#include "host/clock.h"
#include "host/process.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void conclude(struct busy_probe *probe, enum sight_command answer, int status)
{
    probe->answered = true;
    probe->answer = answer;
    probe->status = status;
}

/* When one end of a pipe closes, the kernel signals the owner of the other. So even a node that is
 * killed takes the run's process group with it. */
static void arm(const struct busy_probe *probe)
{
    for (size_t i = 0; i < COUNT_OF(probe->kill_pipe); i++) {
        fcntl(probe->kill_pipe[i], F_SETOWN, -probe->spawn.pid);
        fcntl(probe->kill_pipe[i], F_SETSIG, SIGKILL);
        fcntl(probe->kill_pipe[i], F_SETFL, O_ASYNC);
    }
}

static void close_kill_pipe(const struct busy_probe *probe)
{
    close(probe->kill_pipe[0]);
    close(probe->kill_pipe[1]);
}

static bool begin(struct busy_probe *probe)
{
    if (pipe2(probe->kill_pipe, O_CLOEXEC) != 0)
        return false;
    Wire__Order order = WIRE__ORDER__INIT;
    order.shell = "/bin/sh";
    order.command = proto_borrow(probe->command);
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct spawn spawn = {&order, "MUSTER_PROBE=1", .descriptors = {nothing, nothing, nothing, -1}};
    struct error error;
    const bool started = spawn_start(&spawn, &error);
    close(nothing);
    probe->spawn = (struct spawn){.pid = started ? spawn.pid : 0};
    probe->started_ms = clock_steady_ms();
    if (started)
        arm(probe);
    else
        close_kill_pipe(probe);
    return started;
}

/* Returns its exit status. What it left behind is ours to reap, since a node is a subreaper. */
static int reap(struct busy_probe *probe)
{
    const pid_t pid = probe->spawn.pid;
    int status = 0;
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    while (waitpid(-pid, NULL, 0) > 0) {
    }
    close_kill_pipe(probe);
    probe->spawn.pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void busy_probe_advance(struct busy_probe *probe, int wait_ms)
{
    if (!probe->spawn.pid && !begin(probe)) {
        conclude(probe, SIGHT_FAILS, RESULT_NOT_RUN);
    } else if (process_await(probe->spawn.pid, clock_steady_ms() + (uint64_t)wait_ms)) {
        const int status = reap(probe);
        conclude(probe,
                 status == 0   ? SIGHT_SAYS_BUSY
                 : status == 1 ? SIGHT_SAYS_IDLE
                               : SIGHT_FAILS,
                 status);
    } else if (clock_steady_ms() - probe->started_ms >= probe->patience_ms) {
        conclude(probe, SIGHT_HANGS, reap(probe));
    }
}

void busy_probe_end(struct busy_probe *probe)
{
    if (probe->spawn.pid)
        reap(probe);
}
