#include "host/idle/busy_probe.h"

#include "host/clock.h"
#include "host/process.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void conclude(struct inquiry *inquiry, enum sight_command answer, int status)
{
    inquiry->answered = true;
    inquiry->answer = answer;
    inquiry->status = status;
}

/* When one end of a pipe closes, the kernel signals the owner of the other. So even a node that is
 * killed takes the run's process group with it. */
static void arm(const struct inquiry *inquiry)
{
    for (size_t i = 0; i < COUNT_OF(inquiry->tripwire); i++) {
        fcntl(inquiry->tripwire[i], F_SETOWN, -inquiry->spawn.pid);
        fcntl(inquiry->tripwire[i], F_SETSIG, SIGKILL);
        fcntl(inquiry->tripwire[i], F_SETFL, O_ASYNC);
    }
}

static void close_tripwire(const struct inquiry *inquiry)
{
    close(inquiry->tripwire[0]);
    close(inquiry->tripwire[1]);
}

static bool begin(struct inquiry *inquiry)
{
    if (pipe2(inquiry->tripwire, O_CLOEXEC) != 0)
        return false;
    Wire__Order order = WIRE__ORDER__INIT;
    order.shell = "/bin/sh";
    order.command = proto_borrow(inquiry->command);
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct spawn spawn = {&order, "MUSTER_PROBE=1", .descriptors = {nothing, nothing, nothing, -1}};
    struct error error;
    const bool started = spawn_start(&spawn, &error);
    close(nothing);
    inquiry->spawn = (struct spawn){.pid = started ? spawn.pid : 0};
    inquiry->started_ms = clock_steady_ms();
    if (started)
        arm(inquiry);
    else
        close_tripwire(inquiry);
    return started;
}

/* Returns its exit status. What it left behind is ours to reap, since a node is a subreaper. */
static int reap(struct inquiry *inquiry)
{
    const pid_t pid = inquiry->spawn.pid;
    int status = 0;
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    while (waitpid(-pid, NULL, 0) > 0) {
    }
    close_tripwire(inquiry);
    inquiry->spawn.pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void inquiry_advance(struct inquiry *inquiry, int wait_ms)
{
    if (!inquiry->spawn.pid && !begin(inquiry)) {
        conclude(inquiry, SIGHT_FAILS, RESULT_NOT_RUN);
    } else if (process_await(inquiry->spawn.pid, clock_steady_ms() + (uint64_t)wait_ms)) {
        const int status = reap(inquiry);
        conclude(inquiry,
                 status == 0   ? SIGHT_SAYS_BUSY
                 : status == 1 ? SIGHT_SAYS_IDLE
                               : SIGHT_FAILS,
                 status);
    } else if (clock_steady_ms() - inquiry->started_ms >= inquiry->patience_ms) {
        conclude(inquiry, SIGHT_HANGS, reap(inquiry));
    }
}

void inquiry_end(struct inquiry *inquiry)
{
    if (inquiry->spawn.pid)
        reap(inquiry);
}
