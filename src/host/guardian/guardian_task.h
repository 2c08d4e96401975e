/* The guardian's side of things: its tasks (its wards) and what its threads share.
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
struct ward_mail {
    struct buffer frames;
    uint64_t due_ms;
};

/* What a thread that keeps tasks carries from one to the next. */
struct keeper {
    struct ward_mail mail;
    bool has_called;         /* so the thread may be the parent of a lasting process */
    unsigned quiet_attempts; /* in a row, that wrote less than a pipe holds */
    struct alarm alarm;
};

#define WARD_GUARDIAN_NAME "guardian"

struct ward {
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

struct wards {
    int socket;
    const char *spool;
    const struct rlimit *open_files; /* the limit that tasks get, if the guardian's differs */
    rlim_t max_descriptors;
    struct map shared_locks; /* descriptors by slot, for the listening thread alone */
    pthread_mutex_t lock;    /* over all below */
    pthread_cond_t work_for_keepers;
    pthread_cond_t work_for_reaper;
    pthread_cond_t progress;    /* a ward was cleared, or has ended */
    struct deque queued;        /* for a free lane */
    struct deque admitted;      /* for a keeper */
    struct map active;          /* by order: admitted or running */
    size_t asides;              /* of the active, those that take no lane's place */
    struct map riders;          /* by order: calls that went along with an active one */
    struct map lanes;           /* those in use */
    struct deque callees;       /* lasting processes between calls, the longest idle first */
    struct deque dismissed;     /* those that the reaper is to end */
    struct deque leftovers;     /* a ward with no first process for each job that has just ended */
    struct ward_mail unstarted; /* reports that ward_unlock() is to send */
    struct outside_signal signal;
    int signals;       /* a descriptor that they are read from, with the lock held */
    pid_t step_daemon; /* the slurmstepd above this process, or 0 */
    size_t idle_keepers;
    uint64_t refusals; /* starts for which the machine had no room */
    bool paused;
    unsigned sweeps; /* still to be made, for processes that a pause has missed */
    bool deferring;  /* tasks get idle priority */
    bool ending;
    bool spare_leftovers;
    bool swept; /* while ending: every process has been killed at least once */
};

static inline bool ward_is_doomed(const struct ward *ward)
{
    return ward->pid && ward->kill && !ward->spared;
}

void ward_marker(uint64_t id, char *marker, size_t size);
/* Fills in which order the report is about. */
void ward_report(const struct wards *wards, const struct ward *ward, struct ward_mail *mail,
                 Wire__Report *report);
/* With the lock held. why is NULL for one that was killed or withdrawn. */
void ward_report_unstarted(struct wards *wards, const struct ward *ward, const char *why);
/* Releases the lock, and then sends those reports. Sending may block, and the killing of tasks must
 * not wait for a node that has been stopped. */
void ward_unlock(struct wards *wards);
/* With the lock held. False if the deadline on clock_steady_ms() came first. */
bool ward_wait_until(struct wards *wards, pthread_cond_t *condition, uint64_t steady_ms);
void ward_free(struct ward *ward);
/* It blocks while the node reads no reports. */
void ward_send_mail(const struct wards *wards, struct ward_mail *mail);
/* Runs the ward on this thread, and reports how it ended. False if the machine had no room. */
bool ward_run(struct wards *wards, struct ward *ward, struct keeper *keeper);
/* Each takes the order, with the lock held. */
void ward_accept(struct wards *wards, Wire__Order *order);
void ward_doom(struct wards *wards, Wire__Order *order);
/* Likewise: ends what the tasks of a job have left running. */
void ward_end_leftovers(struct wards *wards, Wire__Order *order);
/* With the lock held: kills it within a moment, whatever its job's own sequence of signals. */
void ward_terminate(struct wards *wards, struct ward *ward);

/* task_lease.c */
bool ward_lease_is_over(const struct ward *ward);
/* With the lock held: terminates each task whose lease is over. Returns whether any other has a
 * lease that can end. */
bool ward_lease_enforce(struct wards *wards);
/* With the lock held: takes a RENEW order's new end. */
void ward_lease_renew(struct wards *wards, const Wire__Order *order);
/* With the lock held: carries out an EXPIRE order. */
void ward_lease_expire_all(struct wards *wards);
/* With the lock held, once the node has gone: kills the holders of locks with no grace. */
void ward_lease_kill_holders(struct wards *wards);

/* task_signal.c. Starts the thread that notes signals from outside. */
bool ward_signal_start(struct wards *wards);
/* With the lock held: whether a task that started then may still be acting on such a signal. */
bool ward_signal_is_recent(const struct wards *wards, uint64_t start_us);
/* With the lock held, which it may release for a moment: the signal from outside that interrupted
 * a task with this result, or 0. */
int ward_signal_blame(struct wards *wards, const Wire__Result *result, uint64_t start_us);

/* With the lock held: stops every process of every task. */
void ward_pause(struct wards *wards);
/* With the lock held: starts what has become free to start. */
void ward_admit(struct wards *wards);
bool ward_start_thread(struct wards *wards, void *(*body)(void *));
/* The main thread's work: it kills what is doomed and reaps orphans, until the guardian ends. */
void ward_reap(struct wards *wards);
/* The whole life of the guardian process. */
_Noreturn void ward_main(int socket, const char *spool, bool shares_output);
