#include "base/console.h"
#include "cli/run/job_run.h"
#include "cli/run/pool_resume.h"
#include "cli/run/stage_follower.h"
#include "client/pool/pool_job.h"
#include "client/pool/session.h"
#include "host/signals.h"
#include "link/certificate.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <inttypes.h>

struct visit {
    struct session session;
    struct pipeline *pipeline;
    bool succeeded; /* of work on another thread */
    struct error *error;
};

/* By a session of its own, since the first may have failed or be in the middle of a question. */
static void cancel(uint64_t job)
{
    struct session session;
    struct error error;
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.job = job;
    steer.action = WIRE__STEER__ACTION__CANCEL;
    if (!session_open(&session, &error) || !session_steer(&session, &steer, &error))
        pool_job_say_left(job);
    session_close(&session);
}

static void on_signal(void *context, int number)
{
    struct visit *visit = context;
    if (number == SIGUSR1)
        return;
    session_abandon(&visit->session);
    if (visit->pipeline->submit.job)
        cancel(visit->pipeline->submit.job);
    signals_raise(number);
}

static void pack(void *context)
{
    struct visit *visit = context;
    struct pipeline *pipeline = visit->pipeline;
    visit->succeeded = true;
    for (size_t i = 0; visit->succeeded && i < pipeline->count; i++) {
        struct plan *plan = &pipeline->stages[i].plan;
        plan->submit.spec->token = certificate_random_id();
        visit->succeeded = plan_stage(plan, visit->session.store, visit->error) ||
                           pipeline_blame(pipeline, i, visit->error);
    }
}

static void work_aside(void *context, void (*work)(void *errand), void *errand)
{
    session_work(&((struct visit *)context)->session, work, errand);
}

/* Sets *missed if the offer has found its stage ended. */
static bool try_offer(struct session *session, Wire__Offer *offer, bool *missed,
                      struct error *error)
{
    uint64_t job;
    const bool stored = session_store(session, MESSAGE(OFFER, offer, offer), &job, error);
    *missed = !session->failed && session->answer &&
              session->answer->body_case == WIRE__MESSAGE__BODY_STORED &&
              session->answer->stored->ended;
    return stored;
}

/* The job may have been cut short while the link was down. */
static bool send_offer(void *context, Wire__Offer *offer, struct error *error)
{
    struct visit *visit = context;
    bool missed;
    const bool stored = try_offer(&visit->session, offer, &missed, error);
    if (!missed)
        return stored;
    Wire__Steer rejoin = WIRE__STEER__INIT;
    rejoin.job = visit->pipeline->submit.job;
    rejoin.action = WIRE__STEER__ACTION__REJOIN;
    if (!session_steer(&visit->session, &rejoin, error) ||
        !try_offer(&visit->session, offer, &missed, error))
        return false;
    if (!missed)
        return true;
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__JOB, rejoin.job);
    Wire__Response *response = session_ask(&visit->session, &request, error);
    const bool whole = response && (!response->jobs[0]->lacks_items ||
                                    fail(error, "the job ended before it had all its tasks"));
    proto_free(response);
    return whole;
}

static bool submit(struct visit *visit, struct error *error)
{
    struct session *session = &visit->session;
    struct pipeline *pipeline = visit->pipeline;
    if (!session_open(session, error) || !session_open_store(session, NULL, error))
        return false;
    session->patient = true;
    session->hooks = (struct session_hooks){visit, .signalled = on_signal};
    session_work(session, pack, visit);
    if (!visit->succeeded)
        return false;
    if (wire__submit__get_packed_size(&pipeline->submit) > VALIDATE_MAX_TASK_BYTES)
        return fail(error, "the stages' commands, variables and lists of files pass %d bytes",
                    VALIDATE_MAX_TASK_BYTES);
    /* Until a job is the pipeline's own, neither a failure nor a signal may cancel it. */
    uint64_t resumed = 0;
    if (pipeline->resumes && !pool_resume_stages(session, pipeline, &resumed, error))
        return false;
    if (resumed) {
        pipeline->submit.job = resumed;
        return true;
    }
    if (!session_store(session, MESSAGE(SUBMIT, submit, &pipeline->submit), &pipeline->submit.job,
                       error))
        return false;
    const struct pipeline_taker taker = {visit, send_offer, work_aside};
    for (size_t i = 0; i < pipeline->count; i++)
        if (!pipeline_offer(pipeline, i, session->store, &taker, error))
            return false;
    return true;
}

static Wire__Response *ask(void *context, const Wire__Request *request, struct error *error)
{
    return session_ask(&((struct visit *)context)->session, request, error);
}

static bool work_with_blobs(void *context, struct deque *blobs, void (*work)(void *errand),
                            void *errand, struct error *error)
{
    return session_work_on_blobs(&((struct visit *)context)->session, blobs, work, errand, error);
}

static int conclude(const Wire__JobView *job)
{
    if (stage_follower_say_failures(job))
        console_say("`muster status %" PRIu64 "` lists the failed tasks, and `muster retry %" PRIu64
                    "` runs them again and goes on",
                    job->id, job->id);
    return pool_job_conclude(job, true);
}

int job_run_in_pool(struct pipeline *pipeline, bool detach)
{
    struct error error;
    struct visit visit = {.pipeline = pipeline, .error = &error};
    bool succeeded = submit(&visit, &error);
    struct stage_follower stage_follower = {
        pipeline,
        .job_source = {&visit, ask, work_with_blobs, visit.session.store, .is_pool = true}};
    succeeded = succeeded && (detach || stage_follower_follow(&stage_follower, &error));
    session_close(&visit.session);
    if (!succeeded && pipeline->submit.job)
        cancel(pipeline->submit.job);
    if (stage_follower.reader_gone)
        signals_raise(SIGPIPE);
    const int status = !succeeded ? console_fail(&error)
                       : detach   ? console_print_format("%" PRIu64 "\n", pipeline->submit.job)
                                  : conclude(stage_follower.end);
    proto_free(stage_follower.end);
    return status;
}
