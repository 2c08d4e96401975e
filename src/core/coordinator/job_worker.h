/* One worker's part in one job: how many of its tasks the worker holds, what it has been told,
 * and how far its failures are believed. retry.c, probation.c and the votes report what the
 * worker did, and this module decides when that puts it in quarantine.
 *
 * A doubt is a failure that may be the host's fault, and whose task has yet to run on another. */
#pragma once

#include "core/coordinator/probation.h"
#include "core/coordinator/schedule/loan_batch.h"

#include <sys/queue.h>

struct loan;
struct member;
struct overlay;

enum {
    JOB_WORKER_MAX_DOUBTS = 3, /* an unproven worker with this many gets no fresh task */
    JOB_WORKER_MAX_PROVEN_DOUBTS =
        32,                  /* nor does a proven one, which may have lost the program since */
    JOB_WORKER_MAX_HELD = 8, /* nor one with this many failures on probation */
    JOB_WORKER_FIRST_QUARANTINE_MS = 15000,
    JOB_WORKER_MAX_QUARANTINE_MS = 600000,
};

struct job_worker {
    struct job *job;
    struct member *member;
    TAILQ_ENTRY(job_worker) of_member;
    size_t queued; /* share.c: loans that may have no slot yet */
    size_t borrowed;
    size_t running; /* of those, as many as it has slots */
    struct loan_batch_tasks unsent;
    uint64_t steal_peers_version; /* that it was told */
    bool has_spec;
    uint64_t successes; /* with any, the worker is proven */
    uint64_t failures;  /* of tasks that it could start */
    struct probation_failures held;
    bool broken;      /* the worker itself says that it cannot run the job */
    uint32_t doubts;  /* failures that await a second opinion */
    uint32_t strikes; /* tasks in a row that failed here and succeeded elsewhere */
    uint32_t dissent; /* rises with each vote that loses */
    char *quarantine; /* why, or NULL */
    uint64_t quarantine_ms;
    uint64_t probe_ms; /* when it is given one task, to see if it has mended */
};

/* Makes it if need be. */
struct job_worker *job_worker_of(struct job *job, struct member *member);
/* Drops what the job knows of a member that has no loans. */
void job_worker_forget(struct job_worker *job_worker);
/* Whether the job is lent to that node, or to one of its descendants in the overlay. */
bool job_worker_any_behind(const struct job *job, const struct overlay *overlay, uint64_t node);
/* Counts a loan that holds a slot in with the sign 1, or out with -1. */
void job_worker_count_loan(struct job_worker *job_worker, int sign);

/* Addresses a Loan message, adds the spec if the worker lacks it, and sends it. */
void job_worker_send_loan(struct coordinator *coordinator, const struct job *job,
                          struct job_worker *job_worker, Wire__Loan *loan);
/* Asks for the tasks that the worker has not started. */
void job_worker_recall_surplus(struct coordinator *coordinator, const struct job *job,
                               struct job_worker *job_worker);
void job_worker_set_steal_peers_version(struct job_worker *job_worker, uint64_t version);
/* The worker has a new link, and may have missed what it was told on the last. */
void job_worker_relinked(struct job_worker *job_worker);

/* A task has started there and failed. */
void job_worker_note_failure(struct job_worker *job_worker);
/* A result of the worker is taken at its word, by which that many tasks have succeeded. */
void job_worker_note_believed(struct job_worker *job_worker, uint32_t successes);
/* A task that failed there will run elsewhere. is_new is false if it had failed there before. */
void job_worker_add_doubt(struct coordinator *coordinator, const struct job *job,
                          struct job_worker *job_worker, bool is_new, bool lacks_program);
/* That task has now run again. If it succeeded on another worker, that one is the witness. */
void job_worker_resolve_doubt(struct coordinator *coordinator, const struct job *job,
                              struct job_worker *job_worker, uint64_t seq,
                              const struct job_worker *witness);
void job_worker_note_agreement(struct job_worker *job_worker, bool succeeded);
void job_worker_note_dissent(struct coordinator *coordinator, const struct job *job,
                             struct job_worker *job_worker, uint64_t seq);
/* Lends it no more of the job but an occasional probe. With broken, it has asked for that. */
void job_worker_quarantine(struct coordinator *coordinator, const struct job *job,
                           struct job_worker *job_worker, const char *why, bool broken);
/* A probe has not cleared it, so a quarantine that it is in goes on for longer. */
void job_worker_extend_quarantine(struct coordinator *coordinator, const struct job *job,
                                  struct job_worker *job_worker);
void job_worker_release(struct job_worker *job_worker);

/* Too many of its failures await a verdict or a second opinion. */
bool job_worker_is_doubted(const struct job_worker *job_worker);
bool job_worker_has_failed(const Wire__Task *task, const struct member *member);
/* Whether a worker other than this one, in good standing, could take the task (or any, if NULL). */
bool job_worker_has_alternative(const struct coordinator *coordinator, const struct job *job,
                                const Wire__Task *task, const struct member *except);
/* Some worker says that it cannot run the job, and no other could be asked. */
bool job_worker_is_hopeless(const struct coordinator *coordinator, const struct job *job);
void job_worker_free(void *pointer);
/* The first available worker that is quarantined for this reason, or NULL. A reason that all share,
 * such as a compile error, is thus spelled out once. */
const struct member *job_worker_first_quarantined(const struct coordinator *coordinator,
                                                  const struct job *job, const char *why);
