/* The coordinator: it holds the jobs, lends their tasks, and decides which result counts. */
#pragma once

#include "base/buffer.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"

enum { COORDINATOR_MAX_JOBS = 1000 }; /* that have not ended */

struct coordinator {
    struct outbox *outbox;
    struct deque jobs; /* in the order of submission */
    struct deque members;
    /* A byte for each member: 0 if it surely has no free slot. A step then looks at few of them. */
    struct buffer vacancies;
    struct map members_by_node;
    struct map reviving;    /* jobs whose retry the ledger has yet to answer */
    struct map staged_jobs; /* by the id of their first stage */
    uint64_t spent_bytes;   /* of blobs that stages have handed on and used */
    uint64_t last_job;
    uint64_t last_lease;
    char *disk_trouble; /* why the ledger has no room for new work, or NULL */
    size_t awaited; /* members that may hold loans from before a restart, and have not reported */
    size_t absent;  /* members that are away, or whose report is not yet judged */
    size_t reporting;
    uint64_t next_tick_ms;
    size_t turn; /* of members, so that ties do not always go to the first */
};

void coordinator_recover(struct coordinator *coordinator, const Wire__Recovery *recovery);
void coordinator_receive(struct coordinator *coordinator, const Wire__Message *message);
void coordinator_loaded(struct coordinator *coordinator, const Wire__Loaded *loaded);
/* trouble is NULL once there is room again. */
void coordinator_set_disk_trouble(struct coordinator *coordinator, const char *trouble);
/* Does whatever has become possible. */
void coordinator_advance(struct coordinator *coordinator);
void coordinator_free(struct coordinator *coordinator);

/* Takes the job. */
void coordinator_add(struct coordinator *coordinator, struct job *job);
struct job *coordinator_job(const struct coordinator *coordinator, uint64_t id);
/* Whether workers may hold loans of it from before a restart. */
bool coordinator_awaits_reports(const struct coordinator *coordinator, const struct job *job);
/* Whether this start may yet issue it. */
bool coordinator_is_future_lease(const struct coordinator *coordinator, uint64_t lease);
/* Starts no more of the job, and unless the cause lets them finish, kills what runs. */
void coordinator_stop(struct coordinator *coordinator, struct job *job, Wire__Ended__Cause cause);

/* intake.c */
void submission_submit(struct coordinator *coordinator, uint64_t from, const Wire__Submit *submit);
void submission_offer(struct coordinator *coordinator, uint64_t from, const Wire__Offer *offer);
/* steer.c */
void control_receive(struct coordinator *coordinator, uint64_t from, const Wire__Steer *steer);
/* lend.c: gives every worker what it has room for, sharing slots fairly among jobs. */
void lend_all(struct coordinator *coordinator);
/* How many tasks of the job the worker could run at once, if it ran nothing else. */
size_t lend_fit(const struct member *member, const Wire__Job *spec);
/* Whether that many more tasks fit beside all that the worker has borrowed. */
bool lend_has_resources(const struct coordinator *coordinator, const struct member *member,
                        const Wire__Job *spec, size_t tasks);
