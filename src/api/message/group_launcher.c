/* The process that runs a group on a pool. It submits a task for each member, lets them start
 * once all have come, and tells them who has died. Each attempt has a job, a room and a session.
 * The core starts the tasks together. Restarting stays here, because the core's way (--together)
 * ends all members whenever one fails, and keeps no output of a failed start, whereas here
 * members may outlive each other once no restart is left. */
#include "api/message/carrier.h"
#include "api/self_submit.h"
#include "api/team/team.h"
#include "base/console.h"
#include "client/output/presenter.h"
#include "client/pool/pool_job.h"
#include "client/pool/submission.h"
#include "host/signals.h"
#include "link/certificate.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { SIGNALLED = 128 };

enum attempt_state { RUNNING, FINISHED, FAILED, RESTARTS };

struct group_launcher {
    const struct group_options *options;
    uint32_t attempt;
    enum attempt_state state;
    int signal;
    struct session session;
    struct tree files;
    struct submission submission;
    uv_timer_t tick;
    struct team team;
    Wire__TeamRoll *roll;
    uint32_t arrivals;
    uint32_t away_ticks[CARRIER_MAX_MEMBERS];
    Wire__Result *results[CARRIER_MAX_MEMBERS];
};

static bool has_started(const struct group_launcher *group_launcher)
{
    return group_launcher->arrivals == group_launcher->options->members;
}

static void send_roll(struct group_launcher *group_launcher, uint32_t seat)
{
    Wire__TeamNote note = WIRE__TEAM_NOTE__INIT;
    note.roll = group_launcher->roll;
    team_say(&group_launcher->team, seat, &note);
}

static void send_roll_to_all(struct group_launcher *group_launcher)
{
    for (size_t i = 0; has_started(group_launcher) && i < group_launcher->roll->n_seats; i++)
        if (group_launcher->roll->seats[i]->seat)
            send_roll(group_launcher, group_launcher->roll->seats[i]->seat);
}

static void abort_attempt(struct group_launcher *group_launcher, enum attempt_state state)
{
    if (group_launcher->state != RUNNING)
        return;
    group_launcher->state = state;
    submission_cancel(&group_launcher->submission);
}

/* An exit code of -1 means that it was lost. */
static void mark_dead(struct group_launcher *group_launcher, uint32_t member, int exit_code,
                      int signal)
{
    Wire__TeamSeat *seat = group_launcher->roll->seats[member];
    if (seat->dead || group_launcher->state != RUNNING)
        return;
    seat->dead = true;
    const bool failed = exit_code || signal || !has_started(group_launcher);
    const bool restarts = failed && group_launcher->attempt <= group_launcher->options->restarts;
    if (failed)
        carrier_say_failure(member, exit_code, signal, restarts);
    if (restarts || !has_started(group_launcher))
        abort_attempt(group_launcher, restarts ? RESTARTS : FAILED);
    else
        send_roll_to_all(group_launcher);
}

/* The pool runs a lost worker's task again, but a member cannot be replaced once all have begun. */
static void admit(struct group_launcher *group_launcher, uint32_t member, uint32_t number,
                  const Wire__TeamSeat *hello)
{
    Wire__TeamSeat **seat = &group_launcher->roll->seats[member];
    if (has_started(group_launcher) && ((*seat)->life != hello->life || (*seat)->dead)) {
        mark_dead(group_launcher, member, -1, 0);
        send_roll(group_launcher, number);
        return;
    }
    group_launcher->arrivals += !(*seat)->life;
    group_launcher->away_ticks[member] = 0;
    proto_free(*seat);
    *seat = proto_copy(hello);
    (*seat)->seat = number;
    send_roll_to_all(group_launcher);
}

/* A number of 0 stands for all. */
static void vacate_seat(struct group_launcher *group_launcher, uint32_t number)
{
    const bool started = has_started(group_launcher);
    for (size_t i = 0; i < group_launcher->roll->n_seats; i++) {
        Wire__TeamSeat *seat = group_launcher->roll->seats[i];
        if (!seat->seat || (number && seat->seat != number))
            continue;
        seat->seat = 0;
        if (!started) {
            seat->life = 0;
            group_launcher->arrivals--;
        }
    }
}

static void on_seated(void *context, uint32_t seat, bool present)
{
    (void)present;
    vacate_seat(context, seat);
}

static void on_noted(void *context, uint32_t seat, Wire__TeamNote *note)
{
    struct group_launcher *group_launcher = context;
    if (group_launcher->state == RUNNING && note->hello && note->hello->life &&
        note->from < group_launcher->roll->n_seats)
        admit(group_launcher, note->from, seat, note->hello);
}

static void on_received(void *context, Wire__Message *message)
{
    struct group_launcher *group_launcher = context;
    if (!team_receive(&group_launcher->team, message))
        submission_receive(&group_launcher->submission, message);
    proto_free(message);
}

static void on_up(void *context)
{
    struct group_launcher *group_launcher = context;
    vacate_seat(group_launcher, 0);
    team_relink(&group_launcher->team);
    submission_relink(&group_launcher->submission);
}

static void on_tick(uv_timer_t *timer)
{
    struct group_launcher *group_launcher = timer->data;
    if (!team_is_in_room(&group_launcher->team))
        return;
    for (uint32_t member = 0; has_started(group_launcher) && member < group_launcher->roll->n_seats;
         member++)
        if (!group_launcher->roll->seats[member]->seat &&
            ++group_launcher->away_ticks[member] > TEAM_PATIENCE_TICKS)
            mark_dead(group_launcher, member, -1, 0);
    /* A lost member's task would wait for a slot, only to be turned away. */
    size_t dead = 0, reported = 0;
    for (size_t i = 0; i < group_launcher->roll->n_seats; i++) {
        dead += group_launcher->roll->seats[i]->dead != 0;
        reported += group_launcher->results[i] != NULL;
    }
    if (dead == group_launcher->roll->n_seats && reported < dead)
        abort_attempt(group_launcher, FINISHED);
}

static void on_signal(void *context, int number)
{
    struct group_launcher *group_launcher = context;
    if (number == SIGUSR1)
        return;
    group_launcher->signal = number;
    group_launcher->session.hooks.signalled = NULL;
    abort_attempt(group_launcher, FAILED);
    if (!group_launcher->session.link)
        session_fail(&group_launcher->session, "interrupted");
}

static void on_stalled(void *context, const char *text, bool hopeless)
{
    struct group_launcher *group_launcher = context;
    console_say("%s", text);
    /* A group that has begun to wait goes on waiting, since workers may return. */
    group_launcher->submission.watch.request.wants_hopeless = false;
    if (hopeless)
        abort_attempt(group_launcher, FAILED);
}

static void pin(const struct group_launcher *group_launcher, const Wire__Output *output)
{
    struct blob blob;
    if (output && blob_from_wire(&blob, output->blob))
        store_pin(group_launcher->session.store, &blob);
}

static void on_outcome(void *context, const Wire__Outcome *outcome)
{
    struct group_launcher *group_launcher = context;
    const uint64_t member = outcome->task->seq - 1;
    const Wire__Result *result = outcome->result;
    if (member >= group_launcher->roll->n_seats || group_launcher->roll->seats[member]->dead ||
        group_launcher->state != RUNNING)
        return;
    group_launcher->results[member] = proto_copy(result);
    pin(group_launcher, result->out);
    pin(group_launcher, result->err);
    if (result->trouble[0])
        console_say("%s", result->trouble);
    mark_dead(group_launcher, (uint32_t)member, result->exit_code, (int)result->signal);
}

static void on_ended(void *context, const Wire__JobView *job)
{
    struct group_launcher *group_launcher = context;
    if (group_launcher->state != RUNNING)
        return;
    group_launcher->state = job->cause == WIRE__ENDED__CAUSE__COMPLETE ? FINISHED : FAILED;
    if (group_launcher->state == FAILED)
        console_say("the group's job %" PRIu64 " was %s", job->id, pool_job_state(job));
}

static bool stage(void *context, struct error *error)
{
    struct group_launcher *group_launcher = context;
    return self_submit_stage(&group_launcher->options->arguments, &group_launcher->session,
                             &group_launcher->files, error);
}

static bool prepare(struct group_launcher *group_launcher, struct error *error)
{
    struct session *session = &group_launcher->session;
    struct session_supply supply = {0};
    if (!(group_launcher->attempt > 1 ? session_open_patiently : session_open)(session, error) ||
        !session_open_store(session, NULL, error) ||
        !session_browse(session, session_request(WIRE__REQUEST__KIND__NODES, 0),
                        session_count_supply, &supply, error))
        return false;
    if (group_launcher->attempt == 1 && supply.slots < group_launcher->options->members)
        return fail(error, "%u members must run at once, but the pool's slots are %" PRIu64,
                    group_launcher->options->members, supply.slots);
    return session_try(session, stage, group_launcher, error);
}

static bool run_members(struct group_launcher *group_launcher, struct error *error)
{
    struct session *session = &group_launcher->session;
    const uint32_t members = group_launcher->options->members;
    if (!certificate_check_support(error))
        return false;
    const uint64_t room = certificate_random_id();
    group_launcher->roll = team_new_roll(members);
    session->patient = true;
    session->hooks = (struct session_hooks){group_launcher, on_up, on_received, NULL, on_signal};
    submission_init(&group_launcher->submission, session,
                    &(struct watch_hooks){group_launcher, on_stalled, on_outcome, on_ended, NULL});
    uv_timer_init(&session->loop, &group_launcher->tick);
    group_launcher->tick.data = group_launcher;
    uv_timer_start(&group_launcher->tick, on_tick, TEAM_TICK_MS, TEAM_TICK_MS);
    team_open(&group_launcher->team, session,
              &(struct team_plan){{{.context = group_launcher}, on_noted, on_seated},
                                  WIRE__ROOM__KIND__HOST,
                                  .room = room});
    char *variable = alloc_format(CARRIER_VARIABLE "=%" PRIu64 ",%u,%u,1", room, members,
                                  group_launcher->attempt);
    self_submit_post(&group_launcher->options->arguments, &group_launcher->files, variable, members,
                     true, &group_launcher->submission.sender);
    free(variable);
    while (!group_launcher->submission.watch.end && !session->failed)
        uv_run(&session->loop, UV_RUN_ONCE);
    uv_timer_stop(&group_launcher->tick);
    team_close(&group_launcher->team);
    submission_stop(&group_launcher->submission);
    return !session->failed || fail(error, "%s", session->error.text);
}

/* The exit status, or -1. */
static int run_attempt(struct group_launcher *group_launcher, struct error *error)
{
    bool sound = prepare(group_launcher, error) && run_members(group_launcher, error);
    session_hang_up(&group_launcher->session);
    const Wire__Result *first = group_launcher->results[0];
    int status = !first          ? EXIT_FAILURE
                 : first->signal ? SIGNALLED + (int)first->signal
                                 : first->exit_code & 0xff;
    if (!status && group_launcher->state != FINISHED)
        status = EXIT_FAILURE;
    struct presenter presenter = {.store = group_launcher->session.store};
    for (uint32_t member = 0; member < group_launcher->options->members; member++) {
        Wire__Result *result = group_launcher->results[member];
        sound =
            sound && (!result || (presenter_print(&presenter, STDOUT_FILENO, result->out, error) &&
                                  presenter_print(&presenter, STDERR_FILENO, result->err, error)));
        proto_free(result);
    }
    session_close(&group_launcher->session);
    tree_free(&group_launcher->files);
    submission_reset(&group_launcher->submission);
    proto_free(group_launcher->roll);
    if (group_launcher->signal)
        signals_raise(group_launcher->signal);
    return sound ? status : -1;
}

int group_launcher_run(const struct group_options *options, struct error *error)
{
    for (uint32_t attempt = 1;; attempt++) {
        struct group_launcher group_launcher = {.options = options, .attempt = attempt};
        const int status = run_attempt(&group_launcher, error);
        if (status < 0 || group_launcher.state != RESTARTS)
            return status;
    }
}
