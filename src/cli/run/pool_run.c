#include "cli/run/pool_run.h"

#include "base/console.h"
#include "cli/run/pool_resume.h"
#include "cli/run/progress_display.h"
#include "cli/run/summary.h"
#include "client/pool/job_sender.h"
#include "client/pool/pool_job.h"
#include "client/pool/watch.h"
#include "host/clock.h"
#include "host/signals.h"
#include "link/certificate.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* Results come back a commit at a time, so a list is read well ahead of the slots. */
    LIST_AHEAD_TASKS = 16384,
    AHEAD_PER_SLOT = 2,
    /* How long a cancelled run waits to hear that its tasks have ended. */
    CANCEL_WAIT_MS = 3000,
};

struct remote {
    struct plan *plan;
    struct session session;
    struct shipper shipper;
    struct watch watch;
    struct meter meter;
    struct pool_resume resume;
    uint64_t unwritten; /* outcomes that the client has, and whose output is not yet out */
    bool finished;
    struct client *client;
    uv_timer_t ticker;
    Wire__JobView *end;
    uint64_t give_up_ms; /* after a cancel; else 0 */
    int fatal_signal;
    bool staged;
    struct error staging_error;
};

static bool detaches(const struct remote *remote)
{
    return remote->plan->options->submit;
}

static uint32_t tasks_ahead(const struct remote *remote, uint64_t slots)
{
    if (detaches(remote))
        return UINT32_MAX;
    const uint64_t least = remote->plan->submit.spec->syntax->stream ? 1 : LIST_AHEAD_TASKS;
    return (uint32_t)MAX(MIN(slots, UINT32_MAX / AHEAD_PER_SLOT) * AHEAD_PER_SLOT, least);
}

static void ship(void *context, const Wire__Message *message)
{
    session_send(&((struct remote *)context)->session, message);
}

/* So that --resume, after a kill, prints what this run has not. */
static void report_printed(struct remote *remote)
{
    if (!remote->unwritten && remote->watch.request.wants_outcomes && !remote->shipper.rejoining)
        shipper_report_printed(&remote->shipper, remote->watch.request.cursor);
}

static void stop_if_finished(struct remote *remote)
{
    if (remote->finished && (!remote->shipper.unanswered_steers || !remote->session.link))
        uv_stop(&remote->session.loop);
}

static void on_post(void *context, Wire__Message *message)
{
    struct remote *remote = context;
    remote->unwritten -= message->body_case == WIRE__MESSAGE__BODY_DELIVERED;
    if (message->body_case == WIRE__MESSAGE__BODY_STEER) {
        /* Nobody would learn the number of a job that was submitted only in part. */
        if (detaches(remote))
            message->steer->action = WIRE__STEER__ACTION__CANCEL;
        if (message->steer->action == WIRE__STEER__ACTION__CANCEL && !remote->give_up_ms) {
            remote->give_up_ms = clock_steady_ms() + CANCEL_WAIT_MS;
            report_printed(remote);
            watch_skip_outcomes(&remote->watch);
        }
    }
    shipper_post(&remote->shipper, message);
}

static void on_hold(void *context, bool held)
{
    watch_hold(&((struct remote *)context)->watch, held);
}

static void on_sealed(void *context)
{
    struct remote *remote = context;
    meter_say_skipped(&remote->meter, remote->client);
}

static void on_finished(void *context)
{
    struct remote *remote = context;
    if (remote->finished)
        return;
    meter_show(&remote->meter, remote->client, true);
    remote->finished = printer_is_idle(client_printer(remote->client));
    report_printed(remote);
    stop_if_finished(remote);
}

static void on_news(void *context, const Wire__Response *response)
{
    struct remote *remote = context;
    client_set_slots(remote->client, tasks_ahead(remote, response->slots));
    if (!response->n_reasons || remote->give_up_ms)
        return;
    struct buffer text = {0};
    pool_job_add_stall(response, &text);
    (response->hopeless ? client_fail : client_warn)(remote->client, text.data);
    buffer_free(&text);
    remote->watch.request.wants_stall = false;
}

static void on_outcome(void *context, const Wire__Outcome *outcome)
{
    struct remote *remote = context;
    Wire__Task task = *outcome->task;
    if (!pool_resume_renumber(&remote->resume, &task)) {
        struct error error;
        if (!sql_check(&remote->resume.sql, &error))
            client_fail(remote->client, error.text);
        return;
    }
    remote->unwritten++;
    Wire__Piece piece = WIRE__PIECE__INIT;
    piece.job = remote->shipper.job;
    piece.task = &task;
    piece.result = outcome->result;
    piece.halts = outcome->halts && !client_outcome(remote->client)->deciding_task;
    client_receive(remote->client, MESSAGE(PIECE, piece, &piece));
}

static void on_ended(void *context, const Wire__JobView *job)
{
    struct remote *remote = context;
    remote->end = proto_copy(job);
    Wire__Ended ended = WIRE__ENDED__INIT;
    ended.cause = (Wire__Ended__Cause)job->cause;
    client_receive(remote->client, MESSAGE(ENDED, ended, &ended));
}

static void on_up(void *context)
{
    struct remote *remote = context;
    shipper_relink(&remote->shipper);
    if (!remote->shipper.rejoining)
        watch_relink(&remote->watch);
}

static bool note_number(const struct remote *remote, const Wire__Message *message,
                        struct error *error)
{
    const struct options_drive *drive = &remote->plan->options->drive;
    return !drive->numbered || remote->shipper.job ||
           message->body_case != WIRE__MESSAGE__BODY_STORED || message->stored->refusal[0] ||
           drive->numbered(drive->context, message->stored->job,
                           remote->plan->submit.started_unix_us, error);
}

static void on_received(void *context, Wire__Message *message)
{
    struct remote *remote = context;
    const struct shipper *shipper = &remote->shipper;
    if (message->body_case == WIRE__MESSAGE__BODY_RESPONSE) {
        watch_receive(&remote->watch, message);
        return;
    }
    const bool was_rejoining = shipper->rejoining;
    struct error error;
    if (!note_number(remote, message, &error) ||
        !shipper_receive(&remote->shipper, message, &error))
        session_fail(&remote->session, error.text);
    else if (message->body_case == WIRE__MESSAGE__BODY_STORED)
        client_receive(remote->client, message);
    proto_free(message);
    if (was_rejoining && !shipper->rejoining)
        watch_relink(&remote->watch);
    if (shipper->job && !remote->watch.request.job)
        watch_start(&remote->watch, shipper->job);
    if (detaches(remote) && shipper->sealed && !remote->give_up_ms)
        uv_stop(&remote->session.loop);
    stop_if_finished(remote);
}

static void on_warning(void *context, const char *text)
{
    client_warn(((struct remote *)context)->client, text);
}

static void on_signal(void *context, int number)
{
    struct remote *remote = context;
    if (number == SIGUSR1)
        return;
    if (number == SIGHUP && !detaches(remote)) {
        client_warn(remote->client,
                    "SIGHUP: starting no more tasks, and waiting for those that run");
        client_steer(remote->client, WIRE__STEER__ACTION__STOP_SOON);
    } else if (remote->fatal_signal) {
        uv_stop(&remote->session.loop);
    } else {
        remote->fatal_signal = number;
        client_steer(remote->client, WIRE__STEER__ACTION__CANCEL);
    }
}

static void on_tick(uv_timer_t *ticker)
{
    struct remote *remote = ticker->data;
    if (!remote->finished)
        meter_show(&remote->meter, remote->client, false);
    report_printed(remote);
    stop_if_finished(remote);
    if (remote->give_up_ms && clock_steady_ms() >= remote->give_up_ms)
        uv_stop(&remote->session.loop);
}

static void stage(void *context)
{
    struct remote *remote = context;
    remote->staged = plan_stage(remote->plan, remote->session.store, &remote->staging_error);
}

static bool open_session(struct remote *remote, struct error *error)
{
    struct session *session = &remote->session;
    if (!session_open(session, error) || !session_open_store(session, remote->plan->tmpdir, error))
        return false;
    session->patient = true;
    session_work(session, stage, remote);
    if (!remote->staged)
        return fail(error, "%s", remote->staging_error.text);
    return !session->failed || fail(error, "%s", session->error.text);
}

static bool start(struct remote *remote, struct error *error)
{
    struct plan *plan = remote->plan;
    struct session *session = &remote->session;
    plan->submit.spec->token = certificate_random_id();
    if (!open_session(remote, error) || !pool_resume_run(&remote->resume, session, plan, error))
        return false;
    plan->submit.last_task = remote->resume.last_task;
    session->hooks = (struct session_hooks){remote, on_up, on_received, on_warning, on_signal};
    remote->shipper = (struct shipper){.context = remote, .send = ship, .job = remote->resume.job};
    watch_init(&remote->watch, session,
               &(struct watch_hooks){remote, on_news, on_outcome, on_ended});
    remote->watch.request.cursor = remote->resume.printed;
    if (detaches(remote)) {
        watch_skip_outcomes(&remote->watch);
        remote->meter.shows = false;
    }
    remote->client =
        client_new(&(struct client_options){.loop = &session->loop,
                                            .submit = plan->submit,
                                            .source = &plan->source,
                                            .presenter = &plan->presenter,
                                            .store = session->store,
                                            .slots = tasks_ahead(remote, plan->capacity->slots),
                                            .adopted = remote->resume.awaited,
                                            .keep_order = plan->options->keep_order,
                                            .detaches = detaches(remote),
                                            .wants_total = remote->meter.shows,
                                            .context = remote,
                                            .send = on_post,
                                            .hold = on_hold,
                                            .sealed = on_sealed,
                                            .finished = on_finished});
    uv_timer_init(&session->loop, &remote->ticker);
    remote->ticker.data = remote;
    uv_timer_start(&remote->ticker, on_tick, METER_TICK_MS, METER_TICK_MS);
    if (remote->resume.job)
        watch_start(&remote->watch, remote->resume.job);
    return client_start(remote->client, error);
}

static int conclude_submission(const struct remote *remote)
{
    const uint64_t job = remote->shipper.job;
    if (!remote->shipper.sealed && !(remote->end && remote->end->sealed)) {
        console_say("job %" PRIu64 " ended before it had all its tasks; --resume sends the rest",
                    job);
        return CONSOLE_FAILED;
    }
    if (!client_outcome(remote->client)->progress.total)
        console_say("job %" PRIu64 " has no tasks, since its list is empty; to run a command once, "
                    "add -N0 and ::: 1",
                    job);
    return console_print_format("%" PRIu64 "\n", job);
}

static int conclude(const struct remote *remote)
{
    const struct client_outcome *outcome = client_outcome(remote->client);
    const struct shipper *shipper = &remote->shipper;
    if (outcome->trouble)
        console_say("%s", outcome->trouble);
    if (remote->session.failed)
        console_say("%s", remote->session.error.text);
    if (shipper->job && !remote->end && (shipper->steering || remote->session.failed) &&
        !remote->session.refused)
        pool_job_say_left(shipper->job);
    if (outcome->trouble || remote->session.failed || remote->give_up_ms)
        return CONSOLE_FAILED;
    if (detaches(remote))
        return conclude_submission(remote);
    if (outcome->deciding_task)
        summary_say_halt(remote->plan, outcome);
    return pool_job_conclude(remote->end, remote->plan->quiet);
}

/* False if a thread is stuck, so that nothing may be freed. */
static bool stop(struct remote *remote)
{
    if (!remote->client)
        return true;
    uv_timer_stop(&remote->ticker);
    watch_stop(&remote->watch);
    remote->session.hooks.signalled = NULL;
    return client_stop(remote->client);
}

int remote_run(struct plan *plan)
{
    struct remote remote = {.plan = plan, .meter = meter_of(plan)};
    struct error error;
    const bool started = start(&remote, &error);
    if (started)
        uv_run(&remote.session.loop, UV_RUN_DEFAULT);
    const bool stuck = !stop(&remote);
    const int status = started ? conclude(&remote) : console_fail(&error);
    const int fatal_signal =
        started && client_outcome(remote.client)->reader_gone ? SIGPIPE : remote.fatal_signal;
    if (fatal_signal || stuck) {
        session_abandon(&remote.session);
        if (fatal_signal)
            signals_raise(fatal_signal);
        _exit(fatal_signal ? 128 + fatal_signal : status);
    }
    session_hang_up(&remote.session);
    client_free(remote.client);
    session_close(&remote.session);
    shipper_free(&remote.shipper);
    pool_resume_free(&remote.resume);
    proto_free(remote.end);
    return status;
}
