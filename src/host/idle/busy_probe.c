#include "host/idle/busy_probe.h"

#include "host/clock.h"
#include "host/process.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void conclude(struct busy_probe *busy_probe, enum sight_command answer, int status)
{
    busy_probe->answered = true;
    busy_probe->answer = answer;
    busy_probe->status = status;
}

/* When one end of a pipe closes, the kernel signals the owner of the other. So even a node that is
 * killed takes the run's process group with it. */
static void arm(const struct busy_probe *busy_probe)
{
    for (size_t i = 0; i < COUNT_OF(busy_probe->tripwire); i++) {
        fcntl(busy_probe->tripwire[i], F_SETOWN, -busy_probe->spawn.pid);
        fcntl(busy_probe->tripwire[i], F_SETSIG, SIGKILL);
        fcntl(busy_probe->tripwire[i], F_SETFL, O_ASYNC);
    }
}

static void close_tripwire(const struct busy_probe *busy_probe)
{
    close(busy_probe->tripwire[0]);
    close(busy_probe->tripwire[1]);
}

static bool begin(struct busy_probe *busy_probe)
{
    if (pipe2(busy_probe->tripwire, O_CLOEXEC) != 0)
        return false;
    Wire__Order order = WIRE__ORDER__INIT;
    order.shell = "/bin/sh";
    order.command = proto_borrow(busy_probe->command);
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct spawn spawn = {&order, "MUSTER_PROBE=1", .descriptors = {nothing, nothing, nothing, -1}};
    struct error error;
    const bool started = spawn_start(&spawn, &error);
    close(nothing);
    busy_probe->spawn = (struct spawn){.pid = started ? spawn.pid : 0};
    busy_probe->started_ms = clock_steady_ms();
    if (started)
        arm(busy_probe);
    else
        close_tripwire(busy_probe);
    return started;
}

/* Returns its exit status. What it left behind is ours to reap, since a node is a subreaper. */
static int reap(struct busy_probe *busy_probe)
{
    const pid_t pid = busy_probe->spawn.pid;
    int status = 0;
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    while (waitpid(-pid, NULL, 0) > 0) {
    }
    close_tripwire(busy_probe);
    busy_probe->spawn.pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void busy_probe_advance(struct busy_probe *busy_probe, int wait_ms)
{
    if (!busy_probe->spawn.pid && !begin(busy_probe)) {
        conclude(busy_probe, SIGHT_FAILS, RESULT_NOT_RUN);
    } else if (process_await(busy_probe->spawn.pid, clock_steady_ms() + (uint64_t)wait_ms)) {
        const int status = reap(busy_probe);
        conclude(busy_probe,
                 status == 0   ? SIGHT_SAYS_BUSY
                 : status == 1 ? SIGHT_SAYS_IDLE
                               : SIGHT_FAILS,
                 status);
    } else if (clock_steady_ms() - busy_probe->started_ms >= busy_probe->patience_ms) {
        conclude(busy_probe, SIGHT_HANGS, reap(busy_probe));
    }
}

void busy_probe_end(struct busy_probe *busy_probe)
{
    if (busy_probe->spawn.pid)
        reap(busy_probe);
}
