/* Tells a task that a scheduler interrupted from one that ended by itself.
 *
 * A scheduler sends its warning, such as that of `sbatch --signal`, to every process of a step.
 * That includes the guardian, which nobody has another reason to signal. So a signal here shows
 * that the running tasks have had it too. */
#include "host/clock.h"
#include "host/ward.h"
#include "wire/result.h"

#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* A task that exits with 0 this soon may only have saved its state. */
    REACTION_US = 60000000,
    /* The processes are signalled in turn, so a task may have its signal this much later. */
    LATE_TURN_US = 1000000,
    /* It may also have it earlier, and so a suspect result waits this long for ours. */
    EARLY_TURN_MS = 200,
    /* In a Slurm job every result is suspect, but waits for at most this share of its task's time.
     */
    SLURM_WAIT_DIVISOR = 50,
    SLURM_SHORTEST_WAIT_MS = 2,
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

void *ward_signal_listen(void *argument)
{
    struct wards *wards = argument;
    const sigset_t set = scheduler_signals();
    for (siginfo_t signal;;) {
        if (sigwaitinfo(&set, &signal) < 0 || signal.si_code == SI_KERNEL)
            continue;
        /* A task that signals its parent would otherwise run again for ever. */
        const pid_t above = find_guardian_above(signal.si_pid);
        if (above > 0)
            continue;
        pthread_mutex_lock(&wards->lock);
        wards->signal = (struct outside_signal){signal.si_signo, clock_steady_us(), above == 0};
        pthread_cond_broadcast(&wards->progress);
        pthread_mutex_unlock(&wards->lock);
    }
}

static bool came_during(const struct outside_signal *signal, uint64_t start_us)
{
    return signal->sender_seen && signal->at_us >= start_us;
}

bool ward_signal_is_recent(const struct wards *wards, uint64_t start_us)
{
    return came_during(&wards->signal, start_us) &&
           clock_steady_us() - wards->signal.at_us < REACTION_US;
}

/* The signal that killed the task or its shell's last command, or 0. */
static int fatal_signal(const Wire__Result *result)
{
    return result->signal ? result->signal : MAX(result->exit_code - SHELL_SIGNAL_STATUS, 0);
}

static bool was_interrupted(const struct wards *wards, const Wire__Result *result,
                            uint64_t start_us)
{
    const struct outside_signal *signal = &wards->signal;
    if (signal->at_us && fatal_signal(result) == signal->number)
        return signal->at_us + LATE_TURN_US >= start_us;
    return result_failed(result) ? came_during(signal, start_us)
                                 : ward_signal_is_recent(wards, start_us);
}

static uint64_t wait_ms(const struct wards *wards, const Wire__Result *result, uint64_t start_us)
{
    if (fatal_signal(result)) {
        const sigset_t set = scheduler_signals();
        if (sigismember(&set, fatal_signal(result)) == 1)
            return EARLY_TURN_MS;
    }
    const uint64_t share_ms = (clock_steady_us() - start_us) / 1000 / SLURM_WAIT_DIVISOR;
    return wards->in_slurm && share_ms >= SLURM_SHORTEST_WAIT_MS ? MIN(share_ms, EARLY_TURN_MS) : 0;
}

int ward_signal_blame(struct wards *wards, const Wire__Result *result, uint64_t start_us)
{
    const uint64_t patience_ms = wait_ms(wards, result, start_us);
    const uint64_t deadline_ms = clock_steady_ms() + patience_ms;
    while (patience_ms && !wards->ending && !was_interrupted(wards, result, start_us) &&
           ward_wait_until(wards, &wards->progress, deadline_ms)) {
    }
    return was_interrupted(wards, result, start_us) ? wards->signal.number : 0;
}
