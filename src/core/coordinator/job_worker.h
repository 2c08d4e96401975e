/* One worker's part in one job: what it holds, and how far its failures are believed.
 * A task that a broken host has failed runs again on another, and is a doubt until then. */
#pragma once

#include "core/coordinator/coordinator.h"

enum {
    JOB_WORKER_MAX_DOUBTS = 3, /* an unproven worker with this many gets no fresh task */
    JOB_WORKER_MAX_PROVEN_DOUBTS =
        32,                  /* nor does a proven one, which may have lost the program since */
    JOB_WORKER_MAX_HELD = 8, /* nor one with this many failures on probation */
    JOB_WORKER_FIRST_QUARANTINE_MS = 15000,
    JOB_WORKER_MAX_QUARANTINE_MS = 600000,
};

struct job_worker {
    struct member *member;
    size_t borrowed;
    size_t running;               /* of those, as many as it has slots */
    struct deque unsent;          /* tasks lent in this step */
    uint64_t steal_peers_version; /* that it was told */
    bool has_spec;
    bool recalling;
    uint64_t successes; /* with any, the worker is proven */
    uint64_t failures;  /* of tasks that it could start */
    struct deque held;  /* see probation.h */
    uint64_t held_until_ms;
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
void job_worker_quarantine(struct coordinator *coordinator, const struct job *job,
                           struct job_worker *job_worker, const char *why);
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
