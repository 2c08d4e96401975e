/* The audit checks the promises of docs/reference/limits.md from outside the core. The simulated
 * cluster tells it of each message, start, exit and commit, and it compares those with what truly
 * happened. The first broken promise ends the simulation, and the first word of its text names the
 * check. It never changes what the cluster does. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "wire/message.h"

struct computer;
struct event;
struct run;
struct sim;
struct sim_task;
struct user;

/* In this long, any news crosses a working link and has its effect. */
enum { AUDIT_NEWS_MS = 5000 };
/* Of a job's tasks, by what they need. Kind 0 has only the job's needs. */
enum { USER_KINDS = 4 };
enum { AUDIT_OWNERS = 3 };

/* Bounds on what the hub may think that one owner holds, and has had of late. */
struct audit_share {
    uint64_t least_held, most_held;
    double least_ms, most_ms;
    uint64_t owed_ms[AUDIT_OWNERS]; /* since when they are clearly below that owner, or 0 */
};

struct audit {
    bool failed;
    struct error error;
    uint64_t faults;
    uint64_t task_crashes; /* those of the faults that a task caused */
    uint64_t clones;       /* and those that were a copy of a worker */
    uint64_t losses;       /* times that a worker stopped, or was given up */

    uint64_t steers;
    uint64_t disturbances; /* faults and steers, at the last look */
    uint64_t calm_ms;      /* since when there has been none, or 0 if never one */
    struct map users;      /* by job */
    struct map runs;       /* the latest, by lease */
    struct map voided;     /* the computer that has heard so, by lease */
    struct map unjudged;   /* audit_verdict.c: failed runs, by job and node */
    struct audit_share shares[AUDIT_OWNERS];
    uint64_t shares_ms;       /* up to which those are counted */
    const Wire__Steer *order; /* that the hub is taking in its present step, or NULL */
};

/* What the hub makes of a node. */
struct audit_view {
    bool present;
    bool is_recorded; /* as present, in the ledger */
    bool usable;
    uint64_t incarnation;
    uint64_t draining_ms;   /* since when, or 0 */
    bool has_idle_slot;     /* it has an idle slot that a task could have */
    uint64_t last_busy_ms;  /* when it last had none, or started a task */
    uint64_t absent_step;   /* the last at which it stopped, or was not present */
    uint64_t last_heard_ms; /* on a clock that runs only while the hub is awake */
};

/* What users have asked of one task. */
struct audit_task_steering {
    bool is_cancelled;      /* as the hub has written */
    bool is_durable;        /* and as it has committed */
    bool was_cancelled;     /* ever */
    uint64_t since_ms;      /* since when it is cancelled in both ways, or 0 */
    uint64_t runs_at_retry; /* how many the sim had when a retry last named it */
    bool has_left_file;     /* the hub has committed the evidence of a run that wrote one */
};

/* And of one job. */
struct audit_steering {
    Wire__Overrides written, durable;
    uint64_t set_ms;                  /* when it was last changed, or 0 */
    uint32_t least_tries, most_tries; /* that were ever set, or 0 */
    uint64_t least_timeout_ms;        /* likewise */
    bool retries_some;                /* the ledger is answering a retry that names tasks */
    bool has_succeeded;               /* at its latest end */
    bool ever_ended, ever_succeeded, ever_unsuccessful; /* of a first stage, for all of them */
};

/* What the ledger should hold of a job. */
struct audit_job {
    uint64_t job;
    uint64_t tasks;
    uint64_t counts[3]; /* of its tasks, by ledger_task_state */
    uint64_t started;   /* tasks */
    uint64_t lent;      /* tasks that ever were, and are not done */
    uint64_t wrong;     /* accepted answers */
    bool ended;
    bool paused;
    bool exhausted; /* it ended because every task had a result */
    bool removed;
    bool ever_stopped;
    bool ever_killed;
    bool ever_failed;
    bool ever_broken;   /* a worker could not prepare it, or move or store one of its files */
    bool ever_complete; /* every task has succeeded, and it has ended */
    uint64_t held_ms;   /* since when it may start nothing, or 0 */
    uint64_t killed_ms; /* since when nothing of it may run, or 0 */
    struct audit_steering steering;

    /* audit_schedule.c keeps these. Each time says since when, and is 0 while that is not so. */
    uint64_t first_unlent, first_unstarted; /* indexes of tasks */
    unsigned waiting_kinds;                 /* a bit for each that an idle slot should take */
    uint64_t unlent_ms[USER_KINDS];         /* a task of the kind is ready, and was never lent */
    uint64_t first_ms;                      /* it has such a task, and outranks all other jobs */
    uint64_t due_ms;                        /* the tasks that ran at that time have ended too */
    uint64_t last_start_ms;
};

void audit_fail(struct sim *sim, const char *format, ...) PRINTF_LIKE(2);
#define audit_demand(sim, condition, ...) ((condition) ? (void)0 : audit_fail(sim, __VA_ARGS__))
/* Keeps track of when a condition began to hold; 0 while it does not. */
uint64_t audit_since_ms(const struct sim *sim, bool holds, uint64_t earlier_ms);
/* Whether news crosses the pool in much less than a second. */
bool audit_links_are_quick(const struct sim *sim);
void audit_free(struct audit *audit);

/* audit.c: nodes, and the pool as a whole. */
void audit_members(struct sim *sim);
/* In a large pool, in place of that. */
void audit_member(struct sim *sim, const Wire__Member *member);
void audit_stop(struct computer *computer);
/* The faults are long over, and nothing is paused or draining. */
void audit_rest(struct sim *sim);

/* audit_tree.c: at rest, the computer is on a shortest path to the hub, and the hub knows it. */
void audit_tree(struct computer *computer);

/* audit_schedule.c: the first is called after every event. */
void audit_watch(struct sim *sim);
void audit_schedule_start(const struct run *run);

/* audit_shares.c: the order of jobs. The first is called after every event. */
void audit_shares_watch(struct sim *sim);
int32_t audit_priority_of(const struct user *user);
/* Whether the first job goes before the second by a priority. */
bool audit_outranks(const struct user *one, const struct user *other);
/* Whether it has clearly done so by its owner's share, for long enough that the hub has acted. */
bool audit_is_owed(const struct user *one, const struct user *other);

/* audit_graph.c: the last two are for a final result. */
void audit_graph_start(const struct run *run);
/* run is NULL if the result was reused. */
void audit_graph_result(const struct user *user, struct sim_task *sim_task, const struct run *run,
                        const Wire__Result *result);
void audit_graph_commit(const struct user *user, const struct sim_task *sim_task, bool blocked);

/* audit_verdict.c: a run has failed; the hub has judged a run; another starts. */
void audit_verdict_await(struct run *failed);
void audit_verdict_reach(const struct run *run, const Wire__Piece *piece);
void audit_verdict_start(const struct run *run);

/* audit_steering.c: cancelled tasks, and settings. The first comes before each step of the hub. */
void audit_steering_step(struct sim *sim, const struct event *event);
void audit_steering_write(struct user *user, const Wire__Mark *mark);
void audit_steering_commit(struct user *user, const Wire__Mark *mark);
void audit_steering_restart(struct sim *sim);
/* A retry that names tasks is being committed, for a job that has ended. */
void audit_steering_retry(struct user *stage, const Wire__Steer *retry);
void audit_steering_revive(struct user *user, const Wire__Mark *mark);
void audit_steering_loan(const struct user *user, const Wire__Job *spec);
void audit_steering_start(const struct run *run);
void audit_steering_exit(const struct run *run);
/* For a final result. run may be NULL. */
void audit_steering_result(const struct user *user, const struct run *run,
                           const Wire__Result *result);
void audit_steering_rest(struct sim *sim);
/* The job's values, with those that the hub has changed. */
Wire__Overrides audit_settings_of(const struct user *user);
/* The bounds of what the task was ever allowed. */
uint32_t audit_least_tries(const struct user *user, const struct sim_task *sim_task);
uint32_t audit_most_tries(const struct user *user, const struct sim_task *sim_task);
uint64_t audit_least_timeout_ms(const struct user *user);

/* audit_predecessors.c: --after and --after-any. The first is for the commit of an end. */
void audit_predecessors_end(struct user *user, const Wire__Mark *mark);
void audit_predecessors_start(const struct run *run);
/* Whether a job that the user's comes after has yet to end. */
bool audit_predecessors_are_pending(const struct user *user);

/* audit_runs.c: processes. */
/* Whether the run's computer has long been able to know what has held since then. 0 is never. */
bool audit_has_had_news(const struct run *run, uint64_t since_ms);
void audit_lent(struct user *user, struct sim_task *sim_task);
void audit_welcome(struct computer *computer, const Wire__Welcome *welcome);
void audit_order(struct run *run);
void audit_start(struct run *run);
void audit_exit(struct run *run);
/* The hub could not fetch the files of its result. */
void audit_unfetched(const struct run *run);
/* The hub commits that the run has ended, and that its task will run again. run may be NULL. */
void audit_superseded(struct user *user, const struct run *run, const Wire__Piece *piece);
/* The end of the job is being committed. */
void audit_end(const struct user *user);

/* audit_ledger.c: what is written, and what is acknowledged. */
void audit_message(const struct computer *sender, const Wire__Message *message);
void audit_write(struct sim *sim, const Wire__Write *write);
void audit_commit(struct sim *sim, const Wire__Write *write);
void audit_loaded(struct sim *sim, const Wire__Loaded *loaded);

/* audit_rows.c: what the ledger holds. */
bool audit_is_durable(const struct sim *sim, uint64_t job, uint64_t last_task, bool sealed);
void audit_ledger(struct sim *sim);

/* audit_files.c: the second is called before the write is applied. */
void audit_files_sent(const struct computer *sender, const Wire__Message *message);
void audit_files_committed(struct sim *sim, const Wire__Write *write);
/* The hub has what each finished task of the job returned. */
void audit_files_kept(const struct user *user);
