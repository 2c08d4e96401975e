#include "cli/run/pool_run.h"

#include "base/console.h"
#include "base/map.h"
#include "cli/run/exec_status.h"
#include "cli/run/pool_resume.h"
#include "cli/run/progress_display.h"
#include "cli/run/summary.h"
#include "client/output/result_stream.h"
#include "client/pool/follower.h"
#include "client/pool/pool_job.h"
#include "client/pool/submission.h"
#include "host/clock.h"
#include "host/signals.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* Results come back a commit at a time, so a list is read well ahead of the slots. */
    LIST_AHEAD_TASKS = 16384,
    AHEAD_PER_SLOT = 2,
    /* How long a cancelled run waits to hear that its tasks have ended. */
    CANCEL_WAIT_MS = 3000,
};

struct pool_run {
    struct plan *plan;
    struct session session;
    struct submission submission;
    struct progress_display progress_display;
    struct pool_resume resume;
    struct follower follower;
    struct map failed;  /* the tasks whose failure the client has had */
    uint64_t unwritten; /* outcomes that the client has, and whose output is not yet out */
    bool finished;
    bool abandoned; /* it ends once the pool has what was offered, and the job goes on */
    struct client *client;
    uv_timer_t ticker;
    uint64_t give_up_ms; /* after a cancel; else 0 */
    int fatal_signal;
    /* For `exec`. */
    struct live_input live_input;
    struct watch killed_attempt; /* which is no outcome, and so has to be asked for */
    Wire__Result last_result;    /* its numbers alone, if has_result */
    bool has_result;
};

static bool stands_in(const struct pool_run *pool_run)
{
    return pool_run->plan->options->exec && !pool_run->plan->options->submit;
}

/* The output of a try that fails could not be taken back. */
static bool prints_at_end(const struct pool_run *pool_run)
{
    return pool_run->plan->options->exec && pool_run->plan->submit.spec->tries != 1;
}

static bool detaches(const struct pool_run *pool_run)
{
    return pool_run->plan->options->submit;
}

static uint32_t tasks_ahead(const struct pool_run *pool_run, uint64_t slots)
{
    if (detaches(pool_run))
        return UINT32_MAX;
    const uint64_t least = pool_run->plan->submit.spec->syntax->stream ? 1 : LIST_AHEAD_TASKS;
    return (uint32_t)MAX(MIN(slots, UINT32_MAX / AHEAD_PER_SLOT) * AHEAD_PER_SLOT, least);
}

/* So that --resume, after a kill, prints what this run has not. */
static void report_printed(struct pool_run *pool_run)
{
    if (!pool_run->plan->options->exec && !pool_run->unwritten &&
        pool_run->submission.watch.request.wants_outcomes && !pool_run->submission.sender.rejoining)
        job_sender_report_printed(&pool_run->submission.sender,
                                  pool_run->submission.watch.request.cursor);
}

static void stop_if_finished(struct pool_run *pool_run)
{
    const struct job_sender *sender = &pool_run->submission.sender;
    if ((pool_run->finished && (!sender->unanswered_steers || !pool_run->session.link)) ||
        (pool_run->abandoned && (!sender->offers.count || !pool_run->session.link)))
        uv_stop(&pool_run->session.loop);
}

static void limit_wait_for_cancel(struct pool_run *pool_run)
{
    const Wire__Job *spec = pool_run->plan->submit.spec;
    pool_run->give_up_ms = clock_steady_ms() + CANCEL_WAIT_MS;
    for (size_t i = 0; stands_in(pool_run) && i < spec->n_kill_steps; i++)
        pool_run->give_up_ms += spec->kill_steps[i]->wait_ms;
}

static void on_abandoned(void *context)
{
    struct pool_run *pool_run = context;
    pool_run->abandoned = true;
    stop_if_finished(pool_run);
}

static void on_post(void *context, Wire__Message *message)
{
    struct pool_run *pool_run = context;
    pool_run->unwritten -= message->body_case == WIRE__MESSAGE__BODY_DELIVERED;
    /* A question is not repeated after a lost link, since its program does not wait that long. */
    if (message->body_case == WIRE__MESSAGE__BODY_STEER && message->steer->question) {
        message->steer->job = pool_run->submission.sender.job;
        session_send(&pool_run->session, message);
        return;
    }
    if (message->body_case == WIRE__MESSAGE__BODY_STEER) {
        /* Nobody would learn the number of a job that was submitted only in part. */
        if (detaches(pool_run))
            message->steer->action = WIRE__STEER__ACTION__CANCEL;
        if (message->steer->action == WIRE__STEER__ACTION__CANCEL && !pool_run->give_up_ms) {
            limit_wait_for_cancel(pool_run);
            report_printed(pool_run);
            watch_skip_outcomes(&pool_run->submission.watch);
        }
    }
    job_sender_post(&pool_run->submission.sender, message);
}

static void on_hold(void *context, bool held)
{
    struct pool_run *pool_run = context;
    watch_hold(&pool_run->submission.watch, held);
    follower_hold(&pool_run->follower, held);
}

static void on_sealed(void *context)
{
    struct pool_run *pool_run = context;
    progress_display_say_skipped(&pool_run->progress_display, pool_run->client);
}

static void on_finished(void *context)
{
    struct pool_run *pool_run = context;
    if (pool_run->finished)
        return;
    progress_display_show(&pool_run->progress_display, pool_run->client, true);
    pool_run->finished = printer_is_idle(client_printer(pool_run->client));
    report_printed(pool_run);
    stop_if_finished(pool_run);
}

static void on_slots(void *context, uint64_t slots)
{
    struct pool_run *pool_run = context;
    client_set_slots(pool_run->client, tasks_ahead(pool_run, slots));
}

static void on_stalled(void *context, const char *text, bool hopeless)
{
    (hopeless ? client_fail : client_warn)(((struct pool_run *)context)->client, text);
}

/* `muster retry` may run a failed task again meanwhile. */
static void pass_on(struct pool_run *pool_run, const Wire__Task *stored_task, Wire__Piece piece)
{
    const bool is_repeated = map_get(&pool_run->failed, stored_task->id);
    if (piece.result && result_failed(piece.result))
        map_put(&pool_run->failed, stored_task->id, pool_run);
    /* A program counts on one result for each task. */
    if (is_repeated && pool_run->plan->presenter.result_fd)
        return;
    Wire__Task task = *stored_task;
    if (!pool_resume_renumber(&pool_run->resume, &task)) {
        struct error error;
        if (!sql_check(&pool_run->resume.sql, &error))
            client_fail(pool_run->client, error.text);
        return;
    }
    pool_run->unwritten += piece.result != NULL;
    piece.job = pool_run->submission.sender.job;
    piece.task = &task;
    if (is_repeated)
        client_receive_again(pool_run->client, &piece);
    else
        client_receive(pool_run->client, MESSAGE(PIECE, piece, &piece));
}

static void on_outcome(void *context, const Wire__Outcome *outcome)
{
    struct pool_run *pool_run = context;
    struct follower_rest rest;
    follower_end(&pool_run->follower, outcome->task->seq, outcome->result, &rest);
    pool_run->last_result = (Wire__Result){.exit_code = rest.result.exit_code,
                                           .signal = rest.result.signal,
                                           .cause = rest.result.cause};
    pool_run->has_result = true;
    Wire__Piece piece = WIRE__PIECE__INIT;
    piece.result = prints_at_end(pool_run) ? outcome->result : &rest.result;
    piece.halts = outcome->halts && !client_outcome(pool_run->client)->deciding_task;
    pass_on(pool_run, outcome->task, piece);
}

static void on_printed(void *context, const Wire__Task *task, const Wire__Chunk *chunk)
{
    Wire__Piece piece = WIRE__PIECE__INIT;
    piece.chunk = proto_borrow(chunk);
    if (!prints_at_end(context))
        pass_on(context, task, piece);
}

static void on_input_failed(void *context, const char *why)
{
    client_fail(((struct pool_run *)context)->client, why);
}

static void follow_if_asked(struct pool_run *pool_run)
{
    const uint64_t job = pool_run->submission.sender.job;
    const bool has_input = pool_run->plan->submit.spec->live_input;
    if (!pool_run->plan->options->follows || !job || pool_run->follower.session ||
        (has_input && !pool_run->submission.sender.sealed))
        return;
    pool_run->follower =
        (struct follower){&pool_run->session,
                          pool_run,
                          on_printed,
                          .whole_lines = pool_run->plan->options->follows == OPTIONS_FOLLOWS_LINES,
                          .errors_only = pool_run->plan->submit.spec->executor,
                          .is_new_job = !pool_run->resume.job,
                          .input = has_input ? &pool_run->live_input : NULL,
                          .failed = on_input_failed};
    follower_start(&pool_run->follower, job, 0, has_input ? 1 : 0);
}

static void on_ended(void *context, const Wire__JobView *job)
{
    struct pool_run *pool_run = context;
    struct watch *killed = &pool_run->killed_attempt;
    if (stands_in(pool_run) && !pool_run->has_result && job->received && !killed->session &&
        pool_run->submission.watch.request.wants_outcomes) {
        watch_init(killed, &pool_run->session,
                   &(struct watch_hooks){pool_run, .outcome = on_outcome, .ended = on_ended});
        killed->request.kind = WIRE__REQUEST__KIND__OUTPUT;
        killed->request.seq = 1;
        watch_start(killed, job->id);
        return;
    }
    Wire__Ended ended = WIRE__ENDED__INIT;
    ended.cause = (Wire__Ended__Cause)job->cause;
    client_receive(pool_run->client, MESSAGE(ENDED, ended, &ended));
}

static void on_up(void *context)
{
    submission_relink(&((struct pool_run *)context)->submission);
}

static bool note_number(const struct pool_run *pool_run, const Wire__Message *message,
                        struct error *error)
{
    const struct options_drive *drive = &pool_run->plan->options->drive;
    return !drive->numbered || pool_run->submission.sender.job ||
           message->body_case != WIRE__MESSAGE__BODY_STORED || message->stored->refusal[0] ||
           drive->numbered(drive->context, message->stored->job,
                           pool_run->plan->submit.started_unix_us, error);
}

static void on_received(void *context, Wire__Message *message)
{
    struct pool_run *pool_run = context;
    struct error error;
    if (message->body_case == WIRE__MESSAGE__BODY_STEERED && message->steered->question)
        client_receive(pool_run->client, message);
    else if (note_number(pool_run, message, &error))
        submission_receive(&pool_run->submission, message);
    else
        session_fail(&pool_run->session, error.text);
    if (!pool_run->session.failed && message->body_case == WIRE__MESSAGE__BODY_STORED)
        client_receive(pool_run->client, message);
    proto_free(message);
    follow_if_asked(pool_run);
    if (detaches(pool_run) && pool_run->submission.sender.sealed && !pool_run->give_up_ms)
        uv_stop(&pool_run->session.loop);
    stop_if_finished(pool_run);
}

static void on_warning(void *context, const char *text)
{
    client_warn(((struct pool_run *)context)->client, text);
}

/* The client does not hear of this cancel, and so goes on printing. Only a second Ctrl-C ends the
 * wait for the task: make and timeout(1) may send one signal by two ways. */
static void pass_signal(struct pool_run *pool_run, int number)
{
    const bool cancels = number != SIGUSR1 && number != SIGUSR2;
    if (pool_run->fatal_signal) {
        if (number == SIGINT)
            uv_stop(&pool_run->session.loop);
        return;
    }
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.action = cancels ? WIRE__STEER__ACTION__CANCEL : WIRE__STEER__ACTION__SIGNAL;
    steer.signal = (uint32_t)number;
    job_sender_post(&pool_run->submission.sender, MESSAGE(STEER, steer, &steer));
    if (cancels) {
        pool_run->fatal_signal = number;
        limit_wait_for_cancel(pool_run);
    }
}

static void on_signal(void *context, int number)
{
    struct pool_run *pool_run = context;
    if (stands_in(pool_run)) {
        pass_signal(pool_run, number);
        return;
    }
    if (number == SIGUSR1)
        return;
    if (number == SIGHUP && !detaches(pool_run)) {
        client_warn(pool_run->client,
                    "SIGHUP: starting no more tasks, and waiting for those that run");
        client_steer(pool_run->client, WIRE__STEER__ACTION__STOP_SOON);
    } else if (pool_run->fatal_signal) {
        uv_stop(&pool_run->session.loop);
    } else {
        pool_run->fatal_signal = number;
        client_steer(pool_run->client, WIRE__STEER__ACTION__CANCEL);
    }
}

static void on_tick(uv_timer_t *ticker)
{
    struct pool_run *pool_run = ticker->data;
    if (!pool_run->finished)
        progress_display_show(&pool_run->progress_display, pool_run->client, false);
    report_printed(pool_run);
    stop_if_finished(pool_run);
    if (pool_run->give_up_ms && clock_steady_ms() >= pool_run->give_up_ms)
        uv_stop(&pool_run->session.loop);
}

static bool stage(void *context, struct error *error)
{
    struct pool_run *pool_run = context;
    return plan_stage(pool_run->plan, pool_run->session.store, error);
}

static bool open_session(struct pool_run *pool_run, struct error *error)
{
    struct session *session = &pool_run->session;
    const struct plan *plan = pool_run->plan;
    /* An engine that starts many of these would stop at the first that met a restart. */
    if (!(plan->options->exec ? session_open_patiently : session_open)(session, error) ||
        !session_open_store(session, plan->tmpdir, error) ||
        (plan->submit.spec->live_input &&
         !live_input_open(&pool_run->live_input, plan->tmpdir, error)))
        return false;
    session->patient = true;
    /* Only files take long enough to be worth starting threads for. */
    return plan->options->basefiles.count || plan->submit.spec->n_programs
               ? session_try(session, stage, pool_run, error)
               : stage(pool_run, error);
}

static bool start(struct pool_run *pool_run, struct error *error)
{
    struct plan *plan = pool_run->plan;
    struct session *session = &pool_run->session;
    if (!open_session(pool_run, error) || !pool_resume_run(&pool_run->resume, session, plan, error))
        return false;
    plan->submit.last_task = pool_run->resume.last_task;
    session->hooks = (struct session_hooks){pool_run, on_up, on_received, on_warning, on_signal};
    session->hears_warnings = stands_in(pool_run);
    if (stands_in(pool_run))
        plan->presenter.once_filter = once_filter_new();
    submission_init(&pool_run->submission, session,
                    &(struct watch_hooks){pool_run, on_stalled, on_outcome, on_ended, on_slots});
    if (detaches(pool_run)) {
        watch_skip_outcomes(&pool_run->submission.watch);
        pool_run->progress_display.shows = false;
    }
    pool_run->client =
        client_new(&(struct client_options){.loop = &session->loop,
                                            .submit = plan->submit,
                                            .source = &plan->source,
                                            .presenter = &plan->presenter,
                                            .store = session->store,
                                            .slots = tasks_ahead(pool_run, plan->capacity->slots),
                                            .adopted = pool_run->resume.awaited,
                                            .keep_order = plan->options->keep_order,
                                            .detaches = detaches(pool_run),
                                            .wants_total = pool_run->progress_display.shows,
                                            .context = pool_run,
                                            .send = on_post,
                                            .hold = on_hold,
                                            .sealed = on_sealed,
                                            .finished = on_finished,
                                            .abandoned = on_abandoned});
    uv_timer_init(&session->loop, &pool_run->ticker);
    pool_run->ticker.data = pool_run;
    uv_timer_start(&pool_run->ticker, on_tick, PROGRESS_DISPLAY_TICK_MS, PROGRESS_DISPLAY_TICK_MS);
    /* A resume gives each task the number that it has in the new list. */
    pool_run->submission.watch.request.takes_ranges = !pool_run->resume.job;
    if (pool_run->resume.job)
        submission_adopt(&pool_run->submission, pool_run->resume.job, pool_run->resume.printed);
    return client_start(pool_run->client, error);
}

static int conclude_submission(const struct pool_run *pool_run)
{
    const uint64_t job = pool_run->submission.sender.job;
    const Wire__JobView *end = pool_run->submission.watch.end;
    if (!pool_run->submission.sender.sealed && !(end && end->sealed)) {
        console_say("job %" PRIu64 " ended before it had all its tasks; --resume sends the rest",
                    job);
        return CONSOLE_FAILED;
    }
    if (!client_outcome(pool_run->client)->progress.total && !pool_run->plan->submit.spec->open)
        console_say("job %" PRIu64 " has no tasks, since its list is empty; to run a command once, "
                    "add -N0 and ::: 1",
                    job);
    const int result_fd = pool_run->plan->presenter.result_fd;
    struct error error;
    if (result_fd)
        return result_stream_write_job(result_fd, job, &error) ? 0 : console_fail(&error);
    return console_print_format("%" PRIu64 "\n", job);
}

/* It may choose another fatal signal, or none. */
static int conclude(struct pool_run *pool_run)
{
    const struct client_outcome *outcome = client_outcome(pool_run->client);
    const struct job_sender *job_sender = &pool_run->submission.sender;
    const Wire__JobView *end = pool_run->submission.watch.end;
    if (outcome->trouble)
        console_say("%s", outcome->trouble);
    if (pool_run->session.failed)
        console_say("%s", pool_run->session.error.text);
    if (job_sender->job && !end && (job_sender->steering || pool_run->session.failed) &&
        !pool_run->session.refused)
        pool_job_say_left(job_sender->job);
    if (outcome->trouble || pool_run->session.failed || outcome->reader_gone)
        return CONSOLE_FAILED;
    if (stands_in(pool_run) && end) {
        const struct exec_status ending = exec_status_of(
            end, pool_run->has_result ? &pool_run->last_result : NULL, pool_run->fatal_signal);
        pool_run->fatal_signal = ending.signal;
        /* A dump of this process would pass for the task's, or replace it. */
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        return ending.status;
    }
    if (pool_run->give_up_ms || pool_run->abandoned)
        return CONSOLE_FAILED;
    if (detaches(pool_run))
        return conclude_submission(pool_run);
    if (outcome->deciding_task)
        summary_say_halt(pool_run->plan, outcome);
    return pool_job_conclude(end, pool_run->plan->quiet);
}

/* False if a thread is stuck, so that nothing may be freed. */
static bool stop(struct pool_run *pool_run)
{
    if (!pool_run->client)
        return true;
    uv_timer_stop(&pool_run->ticker);
    submission_stop(&pool_run->submission);
    watch_reset(&pool_run->killed_attempt);
    follower_stop(&pool_run->follower);
    pool_run->session.hooks.signalled = NULL;
    return client_stop(pool_run->client);
}

int pool_run_execute(struct plan *plan)
{
    struct pool_run pool_run = {
        .plan = plan, .progress_display = progress_display_of(plan), .live_input.kept = -1};
    struct error error;
    const bool started = start(&pool_run, &error);
    if (started)
        uv_run(&pool_run.session.loop, UV_RUN_DEFAULT);
    const bool stuck = !stop(&pool_run);
    const int status = started ? conclude(&pool_run) : console_fail(&error);
    const int fatal_signal =
        started && client_outcome(pool_run.client)->reader_gone ? SIGPIPE : pool_run.fatal_signal;
    if (fatal_signal || stuck) {
        session_abandon(&pool_run.session);
        if (fatal_signal)
            signals_raise(fatal_signal);
        _exit(fatal_signal ? 128 + fatal_signal : status);
    }
    session_hang_up(&pool_run.session);
    client_free(pool_run.client);
    session_close(&pool_run.session);
    submission_reset(&pool_run.submission);
    live_input_close(&pool_run.live_input);
    pool_resume_free(&pool_run.resume);
    map_free(&pool_run.failed, NULL);
    return status;
}
