/* The guardian's side of things: its tasks (its guardian tasks) and what its threads share.
 * One thread takes orders, one for each running task keeps it, and the main thread kills. */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "base/map.h"
#include "host/guardian/alarm.h"
#include "host/process.h"
#include "wire/guardian.pb-c.h"

#include <pthread.h>
#include <sys/resource.h>

/* One thread's reports that are not yet sent. Those of short calls wait, to go in one message. */
struct guardian_task_mail {
    struct buffer frames;
    uint64_t due_ms;
};

/* What a thread that keeps tasks carries from one to the next. */
struct task_thread {
    struct guardian_task_mail mail;
    bool has_called;         /* so the thread may be the parent of a lasting process */
    unsigned quiet_attempts; /* in a row, that wrote less than a pipe holds */
    struct alarm alarm;
};

#define GUARDIAN_TASK_GUARDIAN_NAME "guardian"

struct guardian_task {
    Wire__Order *order;
    uint32_t lane; /* from 1, if the order has lanes */
    pid_t pid;     /* 0 unless it runs; the process stays unreaped until then, so none reuses it */
    uint64_t marker; /* the order that started that process */
    Wire__Order *kill;
    size_t steps_taken;
    uint64_t next_step_ms;
    struct process_table seen; /* its processes at the last look, which may since be orphans */
    bool cleared;              /* it was killed, and none of it is left */
    bool spared; /* it has exited, and may be complete, so a kill waits until that is known */
    _Atomic uint64_t lease_end_ms; /* on clock_boot_ms(); 0 unless it holds a lock */
};

/* The latest signal that came to the guardian from outside its own tree. */
struct outside_signal {
    int number;
    uint64_t at_us;   /* 0 if none has come */
    bool sender_seen; /* if not, it had already gone, and may have been part of a task */
};

struct guardian_tasks {
    int socket;
    const char *spool;
    const struct rlimit *open_files; /* the limit that tasks get, if the guardian's differs */
    rlim_t max_descriptors;
    struct map shared_locks; /* descriptors by slot, for the listening thread alone */
    pthread_mutex_t lock;    /* over all below */
    pthread_cond_t work_for_task_threads;
    pthread_cond_t work_for_reaper;
    pthread_cond_t progress;         /* a guardian task was cleared, or has ended */
    struct deque queued;             /* for a free lane */
    struct deque admitted;           /* for a task thread */
    struct map active;               /* by order: admitted or running */
    size_t asides;                   /* of the active, those that take no lane's place */
    struct map batched_calls;        /* by order: calls that went along with an active one */
    struct map lanes;                /* those in use */
    struct deque function_processes; /* lasting processes between calls, the longest idle first */
    struct deque dismissed;          /* those that the reaper is to end */
    struct deque
        leftovers; /* a guardian task with no first process for each job that has just ended */
    struct guardian_task_mail unstarted; /* reports that guardian_task_unlock() is to send */
    struct outside_signal signal;
    int signals;       /* a descriptor that they are read from, with the lock held */
    pid_t step_daemon; /* the slurmstepd above this process, or 0 */
    size_t idle_task_threads;
    uint64_t refusals; /* starts for which the machine had no room */
    bool paused;
    unsigned sweeps; /* still to be made, for processes that a pause has missed */
    bool deferring;  /* tasks get idle priority */
    bool ending;
    bool spare_leftovers;
    bool swept; /* while ending: every process has been killed at least once */
};

static inline bool guardian_task_is_doomed(const struct guardian_task *guardian_task)
{
    return guardian_task->pid && guardian_task->kill && !guardian_task->spared;
}

void guardian_task_marker(uint64_t id, char *marker, size_t size);
/* Fills in which order the report is about. */
void guardian_task_report(const struct guardian_tasks *guardian_tasks,
                          const struct guardian_task *guardian_task,
                          struct guardian_task_mail *mail, Wire__Report *report);
/* With the lock held. why is NULL for one that was killed or withdrawn. */
void guardian_task_report_unstarted(struct guardian_tasks *guardian_tasks,
                                    const struct guardian_task *guardian_task, const char *why);
/* Releases the lock, and then sends those reports. Sending may block, and the killing of tasks must
 * not wait for a node that has been stopped. */
void guardian_task_unlock(struct guardian_tasks *guardian_tasks);
/* With the lock held. False if the deadline on clock_steady_ms() came first. */
bool guardian_task_wait_until(struct guardian_tasks *guardian_tasks, pthread_cond_t *condition,
                              uint64_t steady_ms);
void guardian_task_free(struct guardian_task *guardian_task);
/* It blocks while the node reads no reports. */
void guardian_task_send_mail(const struct guardian_tasks *guardian_tasks,
                             struct guardian_task_mail *mail);
/* Runs the guardian task on this thread, and reports how it ended. False if the machine had no
 * room. */
bool guardian_task_run(struct guardian_tasks *guardian_tasks, struct guardian_task *guardian_task,
                       struct task_thread *task_thread);
/* Each takes the order, with the lock held. */
void guardian_task_accept(struct guardian_tasks *guardian_tasks, Wire__Order *order);
void guardian_task_doom(struct guardian_tasks *guardian_tasks, Wire__Order *order);
/* Likewise: ends what the tasks of a job have left running. */
void guardian_task_end_leftovers(struct guardian_tasks *guardian_tasks, Wire__Order *order);
/* With the lock held: kills it within a moment, whatever its job's own sequence of signals. */
void guardian_task_terminate(struct guardian_tasks *guardian_tasks,
                             struct guardian_task *guardian_task);

/* task_lease.c */
bool guardian_task_lease_is_over(const struct guardian_task *guardian_task);
/* With the lock held: terminates each task whose lease is over. Returns whether any other has a
 * lease that can end. */
bool guardian_task_lease_enforce(struct guardian_tasks *guardian_tasks);
/* With the lock held: takes a RENEW order's new end. */
void guardian_task_lease_renew(struct guardian_tasks *guardian_tasks, const Wire__Order *order);
/* With the lock held: carries out an EXPIRE order. */
void guardian_task_lease_expire_all(struct guardian_tasks *guardian_tasks);
/* With the lock held, once the node has gone: kills the holders of locks with no grace. */
void guardian_task_lease_kill_holders(struct guardian_tasks *guardian_tasks);

/* task_signal.c. Starts the thread that notes signals from outside. */
bool guardian_task_signal_start(struct guardian_tasks *guardian_tasks);
/* With the lock held: whether a task that started then may still be acting on such a signal. */
bool guardian_task_signal_is_recent(const struct guardian_tasks *guardian_tasks, uint64_t start_us);
/* With the lock held, which it may release for a moment: the signal from outside that interrupted
 * a task with this result, or 0. */
int guardian_task_signal_blame(struct guardian_tasks *guardian_tasks, const Wire__Result *result,
                               uint64_t start_us);

/* With the lock held: stops every process of every task. */
void guardian_task_pause(struct guardian_tasks *guardian_tasks);
/* With the lock held: starts what has become free to start. */
void guardian_task_admit(struct guardian_tasks *guardian_tasks);
bool guardian_task_start_thread(struct guardian_tasks *guardian_tasks, void *(*body)(void *));
/* The main thread's work: it kills what is doomed and reaps orphans, until the guardian ends. */
void guardian_task_reap(struct guardian_tasks *guardian_tasks);
/* The whole life of the guardian process. */
_Noreturn void guardian_task_main(int socket, const char *spool, bool shares_output);
