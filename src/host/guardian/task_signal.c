#include "host/guardian/task_signal.h"

#include "host/clock.h"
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
    const pid_t guardian_pid = getpid();
    struct process process;
    for (const pid_t first = pid; pid && pid != guardian_pid; pid = process.parent)
        if (!process_read(pid, &process))
            return pid == first && getpgid(pid) < 0 ? -1 : 0; /* /proc may hide another user's */
    return pid;
}

/* With the lock held. */
static void take_signals(struct guardian_process *guardian)
{
    struct signalfd_siginfo signal;
    while (read(guardian->signals, &signal, sizeof signal) == (ssize_t)sizeof signal) {
        /* A task that signals its parent would otherwise run again for ever. */
        const pid_t above = find_guardian_above((pid_t)signal.ssi_pid);
        if (above > 0 || signal.ssi_code == SI_KERNEL)
            continue;
        guardian->signal =
            (struct outside_signal){(int)signal.ssi_signo, clock_steady_us(), above == 0};
        pthread_cond_broadcast(&guardian->progress);
    }
}

static void *listen_for_signals(void *argument)
{
    struct guardian_process *guardian = argument;
    for (;;) {
        poll(&(struct pollfd){.fd = guardian->signals, .events = POLLIN}, 1, -1);
        pthread_mutex_lock(&guardian->lock);
        take_signals(guardian);
        pthread_mutex_unlock(&guardian->lock);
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

bool task_signal_start(struct guardian_process *guardian)
{
    const sigset_t set = scheduler_signals();
    guardian->signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    guardian->step_daemon = find_step_daemon();
    return guardian->signals >= 0 && guardian_process_start_thread(guardian, listen_for_signals);
}

static bool came_during(const struct outside_signal *signal, uint64_t start_us)
{
    return signal->sender_seen && signal->at_us >= start_us;
}

bool task_signal_is_recent(const struct guardian_process *guardian, uint64_t start_us)
{
    return came_during(&guardian->signal, start_us) &&
           clock_steady_us() - guardian->signal.at_us < REACTION_US;
}

/* The signal that killed the task or its shell's last command, or 0. */
static int fatal_signal(const Wire__Result *result)
{
    return result->signal ? result->signal : MAX(result->exit_code - SHELL_SIGNAL_STATUS, 0);
}

static bool was_interrupted(const struct guardian_process *guardian, const Wire__Result *result,
                            uint64_t start_us)
{
    const struct outside_signal *signal = &guardian->signal;
    if (signal->at_us && fatal_signal(result) == signal->number)
        return signal->at_us + LATE_TURN_US >= start_us;
    return result_failed(result) ? came_during(signal, start_us)
                                 : task_signal_is_recent(guardian, start_us);
}

/* A task may end before the daemon has got round to us, but the daemon does not sleep in
 * between. */
static void await_step_daemon(struct guardian_process *guardian)
{
    pthread_mutex_unlock(&guardian->lock);
    const uint64_t deadline_ms = clock_steady_ms() + BUSY_DAEMON_MS;
    while (process_is_busy(guardian->step_daemon) && clock_steady_ms() < deadline_ms)
        clock_sleep_ms(1);
    pthread_mutex_lock(&guardian->lock);
}

int task_signal_blame(struct guardian_process *guardian, const Wire__Result *result,
                      uint64_t start_us)
{
    if (result_failed(result) || clock_steady_us() - start_us >= SHORT_TASK_US) {
        if (guardian->step_daemon)
            await_step_daemon(guardian);
        take_signals(guardian);
    }
    const sigset_t set = scheduler_signals();
    const bool suspect = fatal_signal(result) && sigismember(&set, fatal_signal(result)) == 1;
    const uint64_t deadline_ms = clock_steady_ms() + EARLY_TURN_MS;
    while (suspect && !guardian->ending && !was_interrupted(guardian, result, start_us) &&
           guardian_process_wait_until(guardian, &guardian->progress, deadline_ms)) {
    }
    return was_interrupted(guardian, result, start_us) ? guardian->signal.number : 0;
}
