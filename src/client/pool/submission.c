#include "client/pool/submission.h"

static void send_message(void *session, const Wire__Message *message)
{
    session_send(session, message);
}

void submission_init(struct submission *submission, struct session *session,
                     const struct watch_hooks *hooks)
{
    submission->sender = (struct job_sender){.context = session, .send = send_message};
    watch_init(&submission->watch, session, hooks);
}

void submission_adopt(struct submission *submission, uint64_t job, uint64_t cursor)
{
    submission->sender.job = job;
    submission->watch.request.cursor = cursor;
    watch_start(&submission->watch, job);
}

/* A job that ended for want of its submitter goes on when that rejoins. Until then the watch would
 * report an end that is about to be undone. */
static void align_watch(struct submission *submission)
{
    watch_suspend(&submission->watch, submission->sender.rejoining);
    if (submission->sender.job && !submission->watch.request.job)
        watch_start(&submission->watch, submission->sender.job);
}

void submission_relink(struct submission *submission)
{
    job_sender_relink(&submission->sender);
    align_watch(submission);
}

void submission_receive(struct submission *submission, const Wire__Message *message)
{
    struct error error;
    if (job_sender_receive(&submission->sender, message, &error))
        align_watch(submission);
    else
        session_fail(submission->watch.session, error.text);
}

void submission_cancel(struct submission *submission)
{
    Wire__Steer cancel = WIRE__STEER__INIT;
    cancel.action = WIRE__STEER__ACTION__CANCEL;
    if (!submission->watch.end)
        job_sender_post(&submission->sender, MESSAGE(STEER, steer, &cancel));
}

void submission_stop(struct submission *submission)
{
    watch_stop(&submission->watch);
}

void submission_reset(struct submission *submission)
{
    watch_reset(&submission->watch);
    job_sender_free(&submission->sender);
    submission->sender =
        (struct job_sender){.context = submission->watch.session, .send = send_message};
}
