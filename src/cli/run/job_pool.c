/* Submits a job in stages to the pool, and follows it unless the command detaches. */
#include "base/console.h"
#include "cli/run/job_run.h"
#include "cli/run/pool_resume.h"
#include "cli/run/stage_follower.h"
#include "client/pool/pool_job.h"
#include "client/pool/session.h"
#include "host/signals.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <inttypes.h>

struct job_pool {
    struct session session;
    struct pipeline *pipeline;
};

/* By a session of its own, since the first may have failed, or be inside a callback. */
static void cancel(uint64_t job)
{
    if (!session_cancel_once(job))
        pool_job_say_left(job);
}

static void on_signal(void *context, int number)
{
    struct job_pool *job_pool = context;
    if (number == SIGUSR1)
        return;
    session_abandon(&job_pool->session);
    if (job_pool->pipeline->submit.job)
        cancel(job_pool->pipeline->submit.job);
    signals_raise(number);
}

static bool pack(void *context, struct error *error)
{
    struct job_pool *job_pool = context;
    struct pipeline *pipeline = job_pool->pipeline;
    for (size_t i = 0; i < pipeline->count; i++) {
        struct plan *plan = &pipeline->stages[i].plan;
        if (!plan_stage(plan, job_pool->session.store, error))
            return pipeline_blame(pipeline, i, error);
    }
    return true;
}

static void work_aside(void *context, void (*work)(void *argument), void *argument)
{
    session_work(&((struct job_pool *)context)->session, work, argument);
}

static bool send_offer(void *context, Wire__Offer *offer, struct error *error)
{
    struct job_pool *job_pool = context;
    return session_offer(&job_pool->session, job_pool->pipeline->submit.job, offer, error);
}

static bool submit(struct job_pool *job_pool, struct error *error)
{
    struct session *session = &job_pool->session;
    struct pipeline *pipeline = job_pool->pipeline;
    if (!session_open(session, error) || !session_open_store(session, NULL, error))
        return false;
    session->patient = true;
    session->hooks = (struct session_hooks){job_pool, .signalled = on_signal};
    if (!session_try(session, pack, job_pool, error))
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
    const struct pipeline_taker taker = {job_pool, send_offer, work_aside};
    for (size_t i = 0; i < pipeline->count; i++)
        if (!pipeline_offer(pipeline, i, session->store, &taker, error))
            return false;
    return true;
}

static Wire__Response *ask(void *context, const Wire__Request *request, struct error *error)
{
    return session_ask(&((struct job_pool *)context)->session, request, error);
}

static bool work_with_blobs(void *context, struct deque *blobs, void (*work)(void *argument),
                            void *argument, struct error *error)
{
    return session_work_on_blobs(&((struct job_pool *)context)->session, blobs, work, argument,
                                 error);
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
    struct job_pool job_pool = {.pipeline = pipeline};
    bool succeeded = submit(&job_pool, &error);
    struct stage_follower stage_follower = {
        pipeline,
        .job_source = {&job_pool, ask, work_with_blobs, job_pool.session.store, .is_pool = true}};
    succeeded = succeeded && (detach || stage_follower_follow(&stage_follower, &error));
    session_close(&job_pool.session);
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
