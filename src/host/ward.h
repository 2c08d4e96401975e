/* The guardian's side of things: its tasks (its wards) and what its threads share.
 * One thread takes orders, one for each running task keeps it, and the main thread kills. */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "base/map.h"
#include "host/process.h"
#include "wire/guardian.pb-c.h"

#include <pthread.h>
#include <sys/resource.h>

/* One thread's reports that are not yet sent. Those of short calls wait, to go in one message. */
struct ward_mail {
    struct buffer frames;
    uint64_t due_ms;
    bool has_called; /* so the thread may be the parent of a lasting process */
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
};

struct wards {
    int socket;
    const char *spool;
    const struct rlimit *open_files; /* the limit that tasks get, if the guardian's differs */
    rlim_t max_descriptors;
    pthread_mutex_t lock; /* over all below */
    pthread_cond_t work_for_keepers;
    pthread_cond_t work_for_reaper;
    pthread_cond_t progress; /* a ward was cleared, or has ended */
    struct deque queued;     /* for a free lane */
    struct deque admitted;   /* for a keeper */
    struct map active;       /* by order: admitted or running */
    size_t asides;           /* of the active, those that take no lane's place */
    struct map riders;       /* by order: calls that went along with an active one */
    struct map lanes;        /* those in use */
    struct deque callees;    /* lasting processes between calls, the longest idle first */
    struct deque dismissed;  /* those that the reaper is to end */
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
    return ward->pid && ward->kill;
}

void ward_marker(uint64_t id, char *marker, size_t size);
/* Fills in which order the report is about. */
void ward_report(const struct wards *wards, const struct ward *ward, struct ward_mail *mail,
                 Wire__Report *report);
/* why is NULL for one that was killed or withdrawn. */
void ward_report_unstarted(const struct wards *wards, const struct ward *ward, const char *why);
void ward_free(struct ward *ward);
/* It blocks while the node reads no reports. */
void ward_send_mail(const struct wards *wards, struct ward_mail *mail);
/* Runs the ward on this thread, and reports how it ended. False if the machine had no room. */
bool ward_run(struct wards *wards, struct ward *ward, struct ward_mail *mail);
/* Each takes the order, with the lock held. */
void ward_accept(struct wards *wards, Wire__Order *order);
void ward_doom(struct wards *wards, Wire__Order *order);
/* With the lock held: stops every process of every task. */
void ward_pause(struct wards *wards);
/* With the lock held: starts what has become free to start. */
void ward_admit(struct wards *wards);
bool ward_start_thread(struct wards *wards, void *(*body)(void *));
/* The main thread's work: it kills what is doomed and reaps orphans, until the guardian ends. */
void ward_reap(struct wards *wards);
/* The whole life of the guardian process. */
_Noreturn void ward_main(int socket, const char *spool, bool shares_output);
