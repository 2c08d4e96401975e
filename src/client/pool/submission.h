/* A submission gives a pool one job and follows it to its end, for a caller that runs the session's
 * loop: `run --pool`, `submit`, and libmuster's groups and searches. The caller posts the job and
 * its tasks to the sender, and hears of its events through the watch's hooks. Neither tasks nor
 * events are lost or repeated when the link fails and returns. */
#pragma once

#include "client/pool/watch.h"
#include "protocol/job_sender.h"

/* A zeroed one may be stopped and freed. */
struct submission {
    struct job_sender sender;
    struct watch watch;
};

/* The struct must last until the session has hung up. */
void submission_init(struct submission *submission, struct session *session,
                     const struct watch_hooks *hooks);
/* Continues a job that the pool has, with the outcomes after the cursor, in place of a new one. */
void submission_adopt(struct submission *submission, uint64_t job, uint64_t cursor);
/* The session's up and received hooks must call these two. A refused job fails the session. */
void submission_relink(struct submission *submission);
void submission_receive(struct submission *submission, const Wire__Message *message);
/* Cancels the job as soon as it has a number, unless it has ended. */
void submission_cancel(struct submission *submission);
/* Ends the watch, as must be done before the session hangs up. */
void submission_stop(struct submission *submission);
/* Forgets the job, which goes on, and frees all memory. It may then take another job. */
void submission_reset(struct submission *submission);
