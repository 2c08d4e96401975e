/* One job in the coordinator's memory. The ledger holds its backlog, and this a window of it. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "core/coordinator/halt.h"
#include "core/coordinator/schedule/gang_result.h"
#include "core/coordinator/unstored.h"
#include "core/outbox.h"
#include "core/prefetch.h"

enum {
    JOB_WINDOW_TASKS = 2048,
    JOB_WINDOW_CALLS = 16384, /* a window must outlast the commit that refills it */
    JOB_WINDOW_BYTES = 2 << 20,
    JOB_STRETCHED_TASKS = 1 << 17,
    /* From here on a task is lent apart from others like it, and at the second limit it fails. */
    JOB_SUSPECT_LOSSES = 2,
    JOB_MAX_LOSSES = 8,
};

struct job {
    uint64_t id;
    Wire__Job *spec;
    uint64_t digest;               /* of the spec */
    struct staged_job *staged_job; /* NULL unless it is a stage */
    bool attached;  /* its client is on this node and takes the output; else the ledger does */
    bool recovered; /* from before a restart */
    bool paused;
    bool sealed;
    bool loading;
    bool roll_closed;
    bool stands_back; /* see gang.h */

    uint64_t submitter;    /* the client that sends its list, while that is linked; else 0 */
    uint64_t cut_short_ms; /* when the wait for an absent submitter ends; else 0 */

    uint64_t last_task;   /* offered */
    uint64_t last_loaded; /* later ones are only in the ledger */
    uint64_t stretch_to;
    uint64_t total; /* for {##} */
    struct deque window;
    size_t window_bytes;
    struct deque constrained; /* waiting tasks that not every worker may have */

    struct deque ballots; /* oldest first */
    size_t copies_wanted; /* by all of them */
    uint64_t comparing;   /* the task whose answers --compare has, or 0 */

    struct gang_result gang_result;

    struct buffer steal_peers; /* ids: see crew.h */
    uint64_t steal_peers_version;
    uint64_t steal_peers_rest_ms; /* when they are told to stop asking; 0 once they have been */

    struct map loans;          /* by lease */
    struct map job_workers;    /* by node */
    struct deque mailing;      /* the shares with unsent tasks */
    struct deque on_probation; /* the shares with held failures */
    struct unstored unstored;
    uint64_t running;
    uint64_t recorded_running;

    struct prefetch prefetch;
    struct halt halt;
    Wire__Ended__Cause cause; /* COMPLETE until something stops it */
    char *trouble;
};

struct job *job_new(uint64_t id, const Wire__Job *spec);
struct job *job_revive(const Wire__Unfinished *state);
/* The task's id follows the last. */
void job_add(struct job *job, const Wire__Task *task);
void job_refill(struct job *job, struct outbox *outbox);
void job_loaded(struct job *job, const Wire__Loaded *loaded);
/* Writes how it has been steered, or with ended, how it ended. */
void job_mark(const struct job *job, struct outbox *outbox, bool ended);
uint32_t job_exit_status(const struct job *job);

/* Gives up on the rest of an unsealed list, durably. The job runs what it has, unless it
 * needs the whole list to start, and then fails. */
void job_cut_short(struct job *job, struct outbox *outbox);
bool job_is_cut_short(const struct job *job);

bool job_may_start(const struct job *job);
bool job_has_waiting(const struct job *job);
bool job_is_all_lent(const struct job *job);
bool job_cause_kills(Wire__Ended__Cause cause);
/* The caller owns what these two return. NULL when there is no such task. */
Wire__Task *job_take(struct job *job);
Wire__Task *job_take_by_id(struct job *job, uint64_t id, uint32_t attempt);
/* Takes the task back, ahead of the others. */
void job_put_back(struct job *job, Wire__Task *task);
bool job_is_over(const struct job *job);
void job_free(void *pointer);
