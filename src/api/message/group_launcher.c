/* The process that runs a group on a pool. It submits a task for each member, lets them start once
 * all have come, and tells them who has died. Each attempt has a job, a room and a session. */
#include "api/message/carrier.h"
#include "api/message/group_room.h"
#include "api/self_submit.h"
#include "base/console.h"
#include "base/file.h"
#include "client/output/record.h"
#include "client/pool/pool_job.h"
#include "client/pool/watch.h"
#include "host/signals.h"
#include "link/certificate.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { SIGNALLED = 128 };

enum verdict { RUNNING, FINISHED, FAILED, RESTARTS };

struct convener {
    const struct group_options *options;
    uint32_t attempt;
    enum verdict verdict;
    int signal;
    struct session session;
    struct tree files;
    bool staged;
    struct error staging_error;
    struct shipper shipper;
    struct watch watch;
    bool job_ended;
    uv_timer_t tick;
    uint64_t room;
    bool room_refused;
    Wire__GroupRoll *roll;
    uint32_t arrivals;
    uint32_t away_ticks[CARRIER_MAX_MEMBERS];
    Wire__Result *results[CARRIER_MAX_MEMBERS];
};

static bool has_started(const struct convener *convener)
{
    return convener->arrivals == convener->options->members;
}

static void tell(struct convener *convener, uint32_t seat)
{
    Wire__GroupNote note = WIRE__GROUP_NOTE__INIT;
    note.roll = convener->roll;
    parlour_say(&convener->session, seat, &note);
}

static void tell_all(struct convener *convener)
{
    for (size_t i = 0; has_started(convener) && i < convener->roll->n_seats; i++)
        if (convener->roll->seats[i]->seat)
            tell(convener, convener->roll->seats[i]->seat);
}

static void cancel_job(struct convener *convener)
{
    Wire__Steer cancel = WIRE__STEER__INIT;
    if (!convener->job_ended)
        shipper_post(&convener->shipper, MESSAGE(STEER, steer, &cancel));
}

static void call_off(struct convener *convener, enum verdict verdict)
{
    if (convener->verdict != RUNNING)
        return;
    convener->verdict = verdict;
    cancel_job(convener);
}

/* An exit code of -1 means that it was lost. */
static void bury(struct convener *convener, uint32_t member, int exit_code, int signal)
{
    Wire__GroupSeat *seat = convener->roll->seats[member];
    if (seat->dead || convener->verdict != RUNNING)
        return;
    seat->dead = true;
    const bool failed = exit_code || signal || !has_started(convener);
    const bool restarts = failed && convener->attempt <= convener->options->restarts;
    if (failed)
        carrier_say_failure(member, exit_code, signal, restarts);
    if (restarts || !has_started(convener))
        call_off(convener, restarts ? RESTARTS : FAILED);
    else
        tell_all(convener);
}

/* The pool runs a lost worker's task again, but a member cannot be replaced once all have begun. */
static void welcome(struct convener *convener, uint32_t member, uint32_t number,
                    const Wire__GroupSeat *hello)
{
    Wire__GroupSeat **seat = &convener->roll->seats[member];
    if (has_started(convener) && ((*seat)->life != hello->life || (*seat)->dead)) {
        bury(convener, member, -1, 0);
        tell(convener, number);
        return;
    }
    convener->arrivals += !(*seat)->life;
    convener->away_ticks[member] = 0;
    proto_free(*seat);
    *seat = proto_copy(hello);
    (*seat)->seat = number;
    tell_all(convener);
}

/* A number of 0 stands for all. */
static void unseat(struct convener *convener, uint32_t number)
{
    const bool started = has_started(convener);
    for (size_t i = 0; i < convener->roll->n_seats; i++) {
        Wire__GroupSeat *seat = convener->roll->seats[i];
        if (!seat->seat || (number && seat->seat != number))
            continue;
        seat->seat = 0;
        if (!started) {
            seat->life = 0;
            convener->arrivals--;
        }
    }
}

static void hear_room(struct convener *convener, const Wire__Room *news)
{
    if (news->kind == WIRE__ROOM__KIND__LEFT)
        unseat(convener, news->member);
    convener->room_refused = news->kind == WIRE__ROOM__KIND__CLOSED;
    if (news->kind != WIRE__ROOM__KIND__SAY || convener->verdict != RUNNING)
        return;
    Wire__GroupNote *note =
        proto_unpack(&wire__group_note__descriptor, news->data.data, news->data.len);
    if (note && note->hello && note->hello->life && note->from < convener->roll->n_seats)
        welcome(convener, note->from, news->member, note->hello);
    proto_free(note);
}

static void on_received(void *context, Wire__Message *message)
{
    struct convener *convener = context;
    struct error error;
    if (parlour_news(message)) {
        hear_room(convener, parlour_news(message));
    } else if (message->body_case == WIRE__MESSAGE__BODY_RESPONSE) {
        watch_receive(&convener->watch, message);
        return;
    } else if (!shipper_receive(&convener->shipper, message, &error)) {
        session_fail(&convener->session, error.text);
    } else if (convener->shipper.job && !convener->watch.request.job) {
        watch_start(&convener->watch, convener->shipper.job);
    }
    proto_free(message);
}

static void on_up(void *context)
{
    struct convener *convener = context;
    unseat(convener, 0);
    parlour_knock(&convener->session, WIRE__ROOM__KIND__HOST, convener->room, 0);
    shipper_relink(&convener->shipper);
    watch_relink(&convener->watch);
}

static void on_tick(uv_timer_t *timer)
{
    struct convener *convener = timer->data;
    if (convener->room_refused) { /* the coordinator has yet to miss our last link */
        convener->room_refused = false;
        parlour_knock(&convener->session, WIRE__ROOM__KIND__HOST, convener->room, 0);
        return;
    }
    if (!convener->session.link)
        return;
    for (uint32_t member = 0; has_started(convener) && member < convener->roll->n_seats; member++)
        if (!convener->roll->seats[member]->seat &&
            ++convener->away_ticks[member] > PARLOUR_PATIENCE_TICKS)
            bury(convener, member, -1, 0);
    /* A lost member's task would wait for a slot, only to be turned away. */
    size_t dead = 0, reported = 0;
    for (size_t i = 0; i < convener->roll->n_seats; i++) {
        dead += convener->roll->seats[i]->dead != 0;
        reported += convener->results[i] != NULL;
    }
    if (dead == convener->roll->n_seats && reported < dead)
        call_off(convener, FINISHED);
}

static void on_signal(void *context, int number)
{
    struct convener *convener = context;
    if (number == SIGUSR1)
        return;
    convener->signal = number;
    convener->session.hooks.signalled = NULL;
    call_off(convener, FAILED);
    if (!convener->session.link)
        session_fail(&convener->session, "interrupted");
}

static void on_news(void *context, const Wire__Response *response)
{
    struct convener *convener = context;
    if (!response->n_reasons)
        return;
    struct buffer text = {0};
    pool_job_add_stall(response, &text);
    console_say("%s", text.data);
    buffer_free(&text);
    convener->watch.request.wants_stall = convener->watch.request.wants_hopeless = false;
    if (response->hopeless)
        call_off(convener, FAILED);
}

static void pin(const struct convener *convener, const Wire__Output *output)
{
    struct blob blob;
    if (output && blob_from_wire(&blob, output->blob))
        store_pin(convener->session.store, &blob);
}

static void on_outcome(void *context, const Wire__Outcome *outcome)
{
    struct convener *convener = context;
    const uint64_t member = outcome->task->seq - 1;
    const Wire__Result *result = outcome->result;
    if (member >= convener->roll->n_seats || convener->roll->seats[member]->dead ||
        convener->verdict != RUNNING)
        return;
    convener->results[member] = proto_copy(result);
    pin(convener, result->out);
    pin(convener, result->err);
    if (result->trouble[0])
        console_say("%s", result->trouble);
    bury(convener, (uint32_t)member, result->exit_code, (int)result->signal);
}

static void on_ended(void *context, const Wire__JobView *job)
{
    struct convener *convener = context;
    convener->job_ended = true;
    if (convener->verdict != RUNNING)
        return;
    convener->verdict = job->cause == WIRE__ENDED__CAUSE__COMPLETE ? FINISHED : FAILED;
    if (convener->verdict == FAILED)
        console_say("the group's job %" PRIu64 " was %s", job->id, pool_job_state(job));
}

static void stage(void *context)
{
    struct convener *convener = context;
    convener->staged = replicate_stage(&convener->options->arguments, &convener->session,
                                       &convener->files, &convener->staging_error);
}

static bool prepare(struct convener *convener, struct error *error)
{
    struct session *session = &convener->session;
    struct session_supply supply = {0};
    if (!(convener->attempt > 1 ? session_open_patiently : session_open)(session, error) ||
        !session_open_store(session, NULL, error) ||
        !session_browse(session, session_request(WIRE__REQUEST__KIND__NODES, 0),
                        session_count_supply, &supply, error))
        return false;
    if (convener->attempt == 1 && supply.slots < convener->options->members)
        return fail(error, "%u members must run at once, but the pool's slots are %" PRIu64,
                    convener->options->members, supply.slots);
    session_work(session, stage, convener);
    return (convener->staged && !session->failed) ||
           fail(error, "%s", (convener->staged ? &session->error : &convener->staging_error)->text);
}

static void ship(void *session, const Wire__Message *message)
{
    session_send(session, message);
}

static bool convene(struct convener *convener, struct error *error)
{
    struct session *session = &convener->session;
    const uint32_t members = convener->options->members;
    convener->room = certificate_random_id();
    convener->roll = parlour_new_roll(members);
    session->patient = true;
    session->hooks = (struct session_hooks){convener, on_up, on_received, NULL, on_signal};
    convener->shipper = (struct shipper){.context = session, .send = ship};
    watch_init(&convener->watch, session,
               &(struct watch_hooks){convener, on_news, on_outcome, on_ended});
    uv_timer_init(&session->loop, &convener->tick);
    convener->tick.data = convener;
    uv_timer_start(&convener->tick, on_tick, PARLOUR_TICK_MS, PARLOUR_TICK_MS);
    parlour_knock(session, WIRE__ROOM__KIND__HOST, convener->room, 0);
    char *variable = alloc_format(CARRIER_VARIABLE "=%" PRIu64 ",%u,%u,1", convener->room, members,
                                  convener->attempt);
    replicate_post(&convener->options->arguments, &convener->files, variable, members, true,
                   &convener->shipper);
    free(variable);
    while (!convener->job_ended && !session->failed)
        uv_run(&session->loop, UV_RUN_ONCE);
    uv_timer_stop(&convener->tick);
    watch_stop(&convener->watch);
    return !session->failed || fail(error, "%s", session->error.text);
}

static bool pour(void *fd, const char *bytes, size_t size, struct error *error)
{
    return file_write_all(*(int *)fd, bytes, size) ||
           fail_errno(error, "cannot write a member's output");
}

static bool print(const struct convener *convener, const Wire__Output *output, int fd,
                  struct error *error)
{
    if (!output)
        return true;
    char *path = store_locate(convener->session.store, output->blob);
    const struct record_output place = {
        .data = (const char *)output->data.data, .path = path, .size = output->size};
    const bool printed = output->blob && !path ? fail(error, "a member's output is missing")
                                               : record_output_walk(&place, pour, &fd, error);
    free(path);
    return printed;
}

/* The exit status, or -1. */
static int run_attempt(struct convener *convener, struct error *error)
{
    bool sound = prepare(convener, error) && convene(convener, error);
    session_hang_up(&convener->session);
    const Wire__Result *first = convener->results[0];
    int status = !first          ? EXIT_FAILURE
                 : first->signal ? SIGNALLED + (int)first->signal
                                 : first->exit_code & 0xff;
    if (!status && convener->verdict != FINISHED)
        status = EXIT_FAILURE;
    for (uint32_t member = 0; member < convener->options->members; member++) {
        Wire__Result *result = convener->results[member];
        sound = sound && (!result || (print(convener, result->out, STDOUT_FILENO, error) &&
                                      print(convener, result->err, STDERR_FILENO, error)));
        proto_free(result);
    }
    session_close(&convener->session);
    tree_free(&convener->files);
    shipper_free(&convener->shipper);
    proto_free(convener->roll);
    if (convener->signal)
        signals_raise(convener->signal);
    return sound ? status : -1;
}

int convener_run(const struct group_options *options, struct error *error)
{
    for (uint32_t attempt = 1;; attempt++) {
        struct convener convener = {.options = options, .attempt = attempt};
        const int status = run_attempt(&convener, error);
        if (status < 0 || convener.verdict != RESTARTS)
            return status;
    }
}
