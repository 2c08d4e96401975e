/* One unfinished job in the coordinator's memory. This module owns the job's own state: whether
 * its list is complete, and whether it is paused, stopping or failed. It writes each such change
 * to the ledger.
 *
 * The rest of the struct is made of parts. Any module of the coordinator may read a part, but
 * only the module that declares it writes it. */
#pragma once

#include "core/coordinator/dependencies.h"
#include "core/coordinator/flow/flow_queue.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/loan.h"
#include "core/coordinator/probation.h"
#include "core/coordinator/retry.h"
#include "core/coordinator/schedule/gang.h"
#include "core/coordinator/schedule/gang_result.h"
#include "core/coordinator/schedule/lend_ahead.h"
#include "core/coordinator/schedule/loan_batch.h"
#include "core/coordinator/schedule/ready.h"
#include "core/coordinator/schedule/share.h"
#include "core/coordinator/schedule/steal_peers.h"
#include "core/coordinator/steer/halt.h"
#include "core/coordinator/steer/predecessors.h"
#include "core/coordinator/steer/steering.h"
#include "core/coordinator/steer/takeover.h"
#include "core/coordinator/submitter.h"
#include "core/coordinator/task_queue.h"
#include "core/coordinator/unstored.h"
#include "core/coordinator/vote/ballot.h"
#include "core/coordinator/vote/compare.h"
#include "core/outbox.h"
#include "core/prefetch.h"

#include <stdbool.h>

struct coordinator;

struct job {
    struct coordinator *coordinator;
    bool touched; /* it is in the coordinator's list of those */
    uint64_t id;
    uint64_t former_id; /* by which a worker may know it from before an upgrade, or 0 */
    Wire__Job *spec;
    struct share *share;           /* of its owner */
    uint64_t digest;               /* of the spec */
    struct staged_job *staged_job; /* NULL unless it is a stage */
    bool attached;  /* its client is on this node and takes the output; else the ledger does */
    bool recovered; /* it is from before a restart */
    bool paused;
    bool sealed;              /* its list is complete */
    bool hosts_complete;      /* no more of a run's SSH hosts will join */
    uint64_t total;           /* for {##} */
    Wire__Ended__Cause cause; /* COMPLETE until something stops it */
    char *trouble;

    /* An unfinished task is in one of these seven. A ballot's copies are loans as well. */
    struct dependencies dependencies;
    struct flow_queue flow_queue;
    struct task_queue queue;
    struct loans loans;
    struct ballots ballots;
    struct probation probation;
    struct gang_result gang_result;

    struct map job_workers; /* by node; job_worker.c keeps it */
    struct submitter submitter;
    struct unstored unstored;
    struct retries retries;
    struct compare compare;
    struct readiness readiness;
    struct lend_ahead lend_ahead;
    struct loan_batch loan_batch;
    struct steal_peers steal_peers;
    struct prefetch prefetch;
    struct halt halt;
    struct steering steering;
    struct takeover takeover;
    struct predecessors predecessors;
};

struct job *job_new(struct coordinator *coordinator, uint64_t id, const Wire__Job *spec);
/* Makes a local run's job, whose earlier runs have used the ids up to last_task. */
struct job *job_new_attached(struct coordinator *coordinator, uint64_t id, const Wire__Job *spec,
                             uint64_t last_task);
/* Makes a job from what the ledger has. It is recovered if the coordinator has just started. */
struct job *job_revive(struct coordinator *coordinator, const Wire__Unfinished *state,
                       bool recovered);
/* Has the present step look at the job again. Whatever changes a job calls this. */
void job_touch(struct job *job);
void job_set_staged_job(struct job *job, struct staged_job *staged_job);
/* Adds a task whose id is above all others. */
void job_add(struct job *job, const Wire__Task *task);
/* Adds the offer's tasks, seals or unseals the list as it says, and writes it to the ledger. */
void job_take_offer(struct job *job, struct outbox *outbox, const Wire__Offer *offer);
/* Seals the list at the tasks that the job has. */
void job_seal(struct job *job, struct outbox *outbox);
void job_unseal(struct job *job, struct outbox *outbox);
/* Gives up on the rest of an unsealed list, durably. The job runs what it has, unless it
 * needs the whole list to start, and then fails. */
void job_cut_short(struct job *job, struct outbox *outbox);
/* Undoes job_cut_short(), if that has happened. */
void job_await_list(struct job *job, struct outbox *outbox);
void job_set_hosts_complete(struct job *job);
void job_set_paused(struct coordinator *coordinator, struct job *job, bool paused);
/* Starts no more of the job, and unless the cause lets them finish, kills the tasks that run. */
void job_stop(struct coordinator *coordinator, struct job *job, Wire__Ended__Cause cause);
/* Stops the job with an error. The first error is the one that users see. */
void job_fail(struct coordinator *coordinator, struct job *job, const char *trouble);
/* Writes to the ledger how it has been steered, and with ended, how it ended. */
void job_mark(struct job *job, struct outbox *outbox, bool ended);

uint32_t job_exit_status(const struct job *job);
bool job_is_cut_short(const struct job *job);
bool job_may_start(const struct job *job);
/* Whether --max-running lets no more of its tasks start, or of its stages'. */
bool job_is_at_cap(const struct job *job);
bool job_is_all_lent(const struct job *job);
/* Whether a graph has nothing left to start, so that its next task may hang on a result. */
bool job_awaits_client(const struct job *job);
bool job_is_over(const struct job *job);
bool job_cause_kills(Wire__Ended__Cause cause);
void job_free(void *pointer);
