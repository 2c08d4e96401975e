/* The guardian process: the state that its threads share, and their way to report to the node.
 * Only the files of this folder use it; the node talks to the guardian through guardian.h.
 *
 * One thread reads orders (guardian_process.c) and queues tasks (lane_queue.h). Each running
 * task has a thread that starts and watches it (task_attempt.h). The main thread kills, pauses
 * and reaps (task_reap.h), and another notes signals from outside (task_signal.h). */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "base/map.h"
#include "host/guardian/alarm.h"
#include "host/guardian/guardian.h"
#include "host/guardian/guardian_task.h"
#include "host/guardian/spawn.h"
#include "host/guardian/task_memory.h"

#include <pthread.h>
#include <sys/resource.h>

#define GUARDIAN_PROCESS_NAME "guardian"

/* One thread's reports that are not yet sent. Those of short calls wait, to go in one message. */
struct report_batch {
    struct buffer frames;
    uint64_t due_ms;
};

/* What a thread that runs tasks carries from one to the next. */
struct task_thread {
    struct report_batch reports;
    bool is_parent;          /* of a lasting process or a sandbox, which may still be there */
    unsigned quiet_attempts; /* in a row, that wrote less than a pipe holds */
    struct alarm alarm;
    struct spawn_variables variables; /* until it has no task */
};

/* The latest signal that came to the guardian from outside its own tree. */
struct outside_signal {
    int number;
    uint64_t at_us;   /* 0 if none has come */
    bool sender_seen; /* if not, it had already gone, and may have been part of a task */
};

struct guardian_process {
    int socket;
    const char *spool;
    const struct rlimit *open_files; /* the limit that tasks get, if the guardian's differs */
    rlim_t max_descriptors;
    pid_t task_group;        /* that all tasks join, or 0 if each leads its own */
    struct map shared_locks; /* descriptors by slot, for the listening thread alone */
    pthread_mutex_t lock;    /* over all below */
    pthread_cond_t work_for_task_threads;
    pthread_cond_t work_for_reaper;
    pthread_cond_t progress;          /* a task was cleared, or has ended */
    struct deque queued;              /* for a free lane */
    struct deque admitted;            /* for a task thread */
    struct map active;                /* by order: admitted or running */
    size_t outside_lanes;             /* of the active, those that take no lane's place */
    struct map batched_calls;         /* by order: calls that went along with an active one */
    struct map lanes;                 /* those in use */
    struct deque function_processes;  /* lasting processes between calls, the longest idle first */
    struct deque dismissed;           /* those that the reaper is to end */
    struct deque sandboxes;           /* between tasks, the longest idle first */
    struct deque dismissed_sandboxes; /* those that the reaper is to close */
    struct deque leftovers; /* for each job that has just ended, a task with no first process */
    struct report_batch answers; /* reports that guardian_process_unlock() is to send */
    struct outside_signal signal;
    struct task_memory memory;
    int signals;       /* a descriptor that they are read from, with the lock held */
    pid_t step_daemon; /* the slurmstepd above this process, or 0 */
    size_t idle_task_threads;
    uint64_t refusals; /* starts for which the machine had no room */
    unsigned stops;    /* of the queue, which the node has yet to answer */
    bool paused;
    unsigned sweeps; /* still to be made, for processes that a pause has missed */
    bool deferring;  /* tasks get idle priority */
    bool ending;
    bool spare_leftovers;
    bool swept; /* while ending: every process has been killed at least once */
};

/* The whole life of the guardian process. */
_Noreturn void guardian_process_main(int socket, const char *spool, enum guardian_sharing sharing);
bool guardian_process_start_thread(struct guardian_process *guardian, void *(*body)(void *));
/* With the lock held. False if the deadline on clock_steady_ms() came first. */
bool guardian_process_wait_until(struct guardian_process *guardian, pthread_cond_t *condition,
                                 uint64_t steady_ms);

/* Fills in which order the report is about, and sends it, unless it may wait in the batch. */
void guardian_process_report(const struct guardian_process *guardian,
                             const struct guardian_task *task, struct report_batch *reports,
                             Wire__Report *report);
/* It blocks while the node reads no reports. */
void guardian_process_send_reports(const struct guardian_process *guardian,
                                   struct report_batch *reports);
/* With the lock held. why is NULL for a task that was killed or withdrawn. */
void guardian_process_report_unstarted(struct guardian_process *guardian,
                                       const struct guardian_task *task, const char *why);
/* Releases the lock, and then sends those reports. Sending may block, and the killing of tasks must
 * not wait for a node that has been stopped. */
void guardian_process_unlock(struct guardian_process *guardian);
