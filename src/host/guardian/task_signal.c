/* Tells a task that a scheduler interrupted from one that ended by itself.
 *
 * A scheduler sends its warning, such as that of `sbatch --signal`, to every process of a step.
 * That includes the guardian, which nobody has another reason to signal. So a signal here shows
 * that the running tasks have had it too. */
#include "host/clock.h"
#include "host/guardian/guardian_task.h"
#include "wire/result.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    /* A task that exits with 0 this soon may only have saved its state. */
    REACTION_US = 60000000,
    /* The processes are signalled in turn, so a task may have its signal this much later. */
    LATE_TURN_US = 1000000,
    /* It may also have it earlier, and so a suspect result waits this long for ours. */
    EARLY_TURN_MS = 200,
    /* A result that shows no signal waits this long at most, while Slurm's daemon is at work. */
    BUSY_DAEMON_MS = 1000,
    /* A success that is quicker than this is not worth the system calls of that care. */
    SHORT_TASK_US = 10000,
    SHELL_SIGNAL_STATUS = 128,
};

static sigset_t scheduler_signals(void)
{
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGXCPU, SIGKILL};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

/* The guardian if it is an ancestor, 0 if it is not, and -1 if the process has gone. */
static pid_t find_guardian_above(pid_t pid)
{
    const pid_t guardian = getpid();
    struct process process;
    for (const pid_t first = pid; pid && pid != guardian; pid = process.parent)
        if (!process_read(pid, &process))
            return pid == first && getpgid(pid) < 0 ? -1 : 0; /* /proc may hide another user's */
    return pid;
}

/* With the lock held. */
static void take_signals(struct guardian_tasks *guardian_tasks)
{
    struct signalfd_siginfo signal;
    while (read(guardian_tasks->signals, &signal, sizeof signal) == (ssize_t)sizeof signal) {
        /* A task that signals its parent would otherwise run again for ever. */
        const pid_t above = find_guardian_above((pid_t)signal.ssi_pid);
        if (above > 0 || signal.ssi_code == SI_KERNEL)
            continue;
        guardian_tasks->signal =
            (struct outside_signal){(int)signal.ssi_signo, clock_steady_us(), above == 0};
        pthread_cond_broadcast(&guardian_tasks->progress);
    }
}

static void *listen_for_signals(void *argument)
{
    struct guardian_tasks *guardian_tasks = argument;
    for (;;) {
        poll(&(struct pollfd){.fd = guardian_tasks->signals, .events = POLLIN}, 1, -1);
        pthread_mutex_lock(&guardian_tasks->lock);
        take_signals(guardian_tasks);
        pthread_mutex_unlock(&guardian_tasks->lock);
    }
    return NULL;
}

static pid_t find_step_daemon(void)
{
    struct process process;
    for (pid_t pid = getppid(); getenv("SLURM_JOB_ID") && process_read(pid, &process);
         pid = process.parent)
        if (strcmp(process.name, "slurmstepd") == 0)
            return pid;
    return 0;
}

bool guardian_task_signal_start(struct guardian_tasks *guardian_tasks)
{
    const sigset_t set = scheduler_signals();
    guardian_tasks->signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    guardian_tasks->step_daemon = find_step_daemon();
    return guardian_tasks->signals >= 0 &&
           guardian_task_start_thread(guardian_tasks, listen_for_signals);
}

static bool came_during(const struct outside_signal *signal, uint64_t start_us)
{
    return signal->sender_seen && signal->at_us >= start_us;
}

bool guardian_task_signal_is_recent(const struct guardian_tasks *guardian_tasks, uint64_t start_us)
{
    return came_during(&guardian_tasks->signal, start_us) &&
           clock_steady_us() - guardian_tasks->signal.at_us < REACTION_US;
}

/* The signal that killed the task or its shell's last command, or 0. */
static int fatal_signal(const Wire__Result *result)
{
    return result->signal ? result->signal : MAX(result->exit_code - SHELL_SIGNAL_STATUS, 0);
}

static bool was_interrupted(const struct guardian_tasks *guardian_tasks, const Wire__Result *result,
                            uint64_t start_us)
{
    const struct outside_signal *signal = &guardian_tasks->signal;
    if (signal->at_us && fatal_signal(result) == signal->number)
        return signal->at_us + LATE_TURN_US >= start_us;
    return result_failed(result) ? came_during(signal, start_us)
                                 : guardian_task_signal_is_recent(guardian_tasks, start_us);
}

/* A task may end before the daemon has got round to us, but the daemon does not sleep in between.
 */
static void await_step_daemon(struct guardian_tasks *guardian_tasks)
{
    pthread_mutex_unlock(&guardian_tasks->lock);
    const uint64_t deadline_ms = clock_steady_ms() + BUSY_DAEMON_MS;
    while (process_is_busy(guardian_tasks->step_daemon) && clock_steady_ms() < deadline_ms)
        clock_sleep_ms(1);
    pthread_mutex_lock(&guardian_tasks->lock);
}

int guardian_task_signal_blame(struct guardian_tasks *guardian_tasks, const Wire__Result *result,
                               uint64_t start_us)
{
    if (result_failed(result) || clock_steady_us() - start_us >= SHORT_TASK_US) {
        if (guardian_tasks->step_daemon)
            await_step_daemon(guardian_tasks);
        take_signals(guardian_tasks);
    }
    const sigset_t set = scheduler_signals();
    const bool suspect = fatal_signal(result) && sigismember(&set, fatal_signal(result)) == 1;
    const uint64_t deadline_ms = clock_steady_ms() + EARLY_TURN_MS;
    while (suspect && !guardian_tasks->ending &&
           !was_interrupted(guardian_tasks, result, start_us) &&
           guardian_task_wait_until(guardian_tasks, &guardian_tasks->progress, deadline_ms)) {
    }
    return was_interrupted(guardian_tasks, result, start_us) ? guardian_tasks->signal.number : 0;
}
