/* The coordinator holds the unfinished jobs and the members, lends tasks to workers, and decides
 * which result counts. core.c passes it events, and then calls coordinator_advance().
 *
 * A task passes through these modules: submission.c, task_queue.c, schedule/lend.c, loan.c and
 * result_receive.c. Then retry.c decides whether it runs again, and result_commit.c makes its
 * result durable.
 *
 * A step costs nothing for a job that merely waits. It looks only at the jobs that it has touched,
 * and at those that wait for a time or a commit, which stay touched.
 *
 * Each module writes only the struct that its own header declares. */
#pragma once

#include "core/coordinator/job.h"
#include "core/coordinator/member_table.h"
#include "core/coordinator/retention.h"
#include "core/coordinator/schedule/ready.h"
#include "core/coordinator/schedule/reservation.h"
#include "core/coordinator/schedule/task_class.h"
#include "core/coordinator/stage/barrier.h"

#include <stdbool.h>

enum { COORDINATOR_MAX_JOBS = 100000 }; /* that have not ended */

struct coordinator {
    struct outbox *outbox;
    struct map jobs;   /* by id; each stage is one */
    struct map tokens; /* the same, by their tokens */
    struct map former_ids;
    struct map submitters; /* for each linked client, a map of its jobs; submitter.c keeps it */
    size_t plain_jobs;     /* those that are no stage */
    struct deque touched;  /* the only jobs that a step looks at */
    struct shares shares;
    struct task_classes classes;
    struct ready_jobs ready;
    struct reservations reservations;
    struct deque holds; /* proceed.c keeps it */
    struct member_table members;
    struct map reviving;    /* ended jobs that the ledger has been asked to bring back */
    struct map followers;   /* by the job that they come after; predecessors.c keeps it */
    struct map staged_jobs; /* by the id of their first stage; staged_job.c keeps it */
    struct barrier barrier;
    struct retention retention;
    uint64_t last_job;
    uint64_t last_lease;
    char *disk_trouble;   /* why the ledger has no room for new work, or NULL */
    bool awaited_reports; /* at the last step */
    /* Another coordinator may take over at any time, and must find a reason for each loan in the
     * ledger. So none is made before its task, its predecessors' results and its worker are there.
     */
    bool replicated;
    size_t steps_to_check;
};

void coordinator_init(struct coordinator *coordinator, struct outbox *outbox);
void coordinator_recover(struct coordinator *coordinator, const Wire__Recovery *recovery);
void coordinator_receive(struct coordinator *coordinator, const Wire__Message *message);
void coordinator_loaded(struct coordinator *coordinator, const Wire__Loaded *loaded);
/* trouble is NULL once there is room again. */
void coordinator_set_disk_trouble(struct coordinator *coordinator, const char *trouble);
/* Does whatever has become possible. */
void coordinator_advance(struct coordinator *coordinator);
void coordinator_free(struct coordinator *coordinator);

/* The rest is for the coordinator's own modules. */
uint64_t coordinator_issue_job_id(struct coordinator *coordinator);
/* Returns the first of that many consecutive leases. */
uint64_t coordinator_issue_leases(struct coordinator *coordinator, uint64_t count);
/* Whether this start may yet issue it. */
bool coordinator_is_future_lease(const struct coordinator *coordinator, uint64_t lease);
/* Takes ownership of the job. */
void coordinator_add(struct coordinator *coordinator, struct job *job);
/* Makes a write that asks the ledger for an ended job. coordinator_loaded() takes the answer. */
void coordinator_revive(struct coordinator *coordinator, uint64_t id, const Wire__Write *write);
/* NULL unless the job is unfinished. */
struct job *coordinator_job(const struct coordinator *coordinator, uint64_t id);
/* Whether workers may hold loans of it from before a restart. */
bool coordinator_awaits_reports(const struct coordinator *coordinator, const struct job *job);
