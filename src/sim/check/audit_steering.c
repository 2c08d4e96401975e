/* Checks the cancels of single tasks, and a job's settings. It keeps its own account of them from
 * the orders that reach the hub, and each mark that the hub writes must agree with that. */
#include "core/coordinator/task_queue.h"
#include "core/event.h"
#include "ledger/ledger.h"
#include "sim/cluster/run.h"
#include "sim/cluster/sim_link.h"
#include "sim/cluster/user.h"
#include "sim/cluster/user_tasks.h"
#include "wire/overrides.h"
#include "wire/quorum.h"
#include "wire/spans.h"

#include <inttypes.h>
#include <sys/param.h>

#define TASK "task %" PRIu64 ".%" PRIu64

/* After a fault, links time out, and tasks of workers that were given up are killed. */
enum { CALM_MS = 25000 };

static Wire__Overrides combine(const struct user *user, const Wire__Overrides *older,
                               const Wire__Overrides *newer)
{
    Wire__Job spec = user->spec;
    overrides_apply(older, &spec);
    overrides_apply(newer, &spec);
    return overrides_of(&spec, (older ? older->changed : 0) | (newer ? newer->changed : 0));
}

Wire__Overrides audit_settings_of(const struct user *user)
{
    return combine(user, &user->record.steering.written, NULL);
}

static uint64_t least_of(uint64_t one, uint64_t other)
{
    return one && other ? MIN(one, other) : one + other;
}

uint32_t audit_least_tries(const struct user *user, const struct sim_task *sim_task)
{
    return sim_task->tries
               ? sim_task->tries
               : (uint32_t)least_of(user->spec.tries, user->record.steering.least_tries);
}

uint32_t audit_most_tries(const struct user *user, const struct sim_task *sim_task)
{
    return sim_task->tries ? sim_task->tries
                           : MAX(user->spec.tries, user->record.steering.most_tries);
}

uint64_t audit_least_timeout_ms(const struct user *user)
{
    return least_of(user->spec.timeout_ms, user->record.steering.least_timeout_ms);
}

static void demand_settings(const struct user *user, Wire__Overrides found)
{
    const Wire__Overrides due = audit_settings_of(user);
    audit_demand(user->computer.sim,
                 found.priority == due.priority && found.max_running == due.max_running &&
                     found.tries == due.tries && found.timeout_ms == due.timeout_ms,
                 "settings: job %" PRIu64 " has other values than were set", user->job);
}

static const Wire__Overrides *overrides_in(const Wire__Mark *mark)
{
    return mark->steering ? mark->steering->overrides : NULL;
}

static bool is_cancelled_in(const Wire__Mark *mark, uint64_t id)
{
    const Wire__Steering *steering = mark->steering;
    return steering && id <= steering->last_cancelled &&
           spans_overlap((struct spans){steering->cancelled, steering->n_cancelled}, id, 1);
}

static bool names(const Wire__Steer *order, const struct user *stage, uint64_t id)
{
    return !order->n_spans || (order->stage_index == stage->stage.index &&
                               spans_overlap((struct spans){order->spans, order->n_spans}, id, 1));
}

static void set_cancelled(struct user *user, struct sim_task *sim_task, bool is_cancelled)
{
    struct audit_task_steering *steering = &sim_task->steering;
    sim_task->excuses += is_cancelled;
    user->record.ever_failed |= is_cancelled;
    steering->is_cancelled = is_cancelled;
    steering->was_cancelled |= is_cancelled;
    steering->since_ms = audit_since_ms(user->computer.sim, is_cancelled && steering->is_durable,
                                        steering->since_ms);
}

static void demand_cancelled(const struct user *user, const Wire__Mark *mark)
{
    for (uint64_t id = 1; id <= user->sim_task_count; id++)
        audit_demand(user->computer.sim,
                     is_cancelled_in(mark, id) == user->sim_tasks[id - 1].steering.is_cancelled,
                     "cancel: " TASK " is %s", mark->job, id,
                     is_cancelled_in(mark, id) ? "cancelled, though nobody named it"
                                               : "no longer cancelled");
}

void audit_steering_step(struct sim *sim, const struct event *event)
{
    const bool is_order =
        event->kind == EVENT_MESSAGE && event->message->body_case == WIRE__MESSAGE__BODY_STEER;
    sim->audit.order = is_order ? event->message->steer : NULL;
}

static void take_settings(struct user *user, const Wire__Overrides *overrides)
{
    struct audit_steering *steering = &user->record.steering;
    steering->written = combine(user, &steering->written, overrides);
    steering->set_ms = user->computer.sim->now_ms;
    steering->least_tries = (uint32_t)least_of(steering->least_tries, steering->written.tries);
    steering->most_tries = MAX(steering->most_tries, steering->written.tries);
    steering->least_timeout_ms = least_of(steering->least_timeout_ms, steering->written.timeout_ms);
}

/* A retry may have been refused, and then the mark is for something else. */
static void take_order(struct user *user, const Wire__Steer *order, const Wire__Mark *mark)
{
    if (order->action == WIRE__STEER__ACTION__SET)
        take_settings(user, order->overrides);
    for (uint64_t id = 1; !user->spec.together && id <= user->sim_task_count; id++) {
        if (order->action == WIRE__STEER__ACTION__CANCEL_TASKS && names(order, user, id))
            set_cancelled(user, &user->sim_tasks[id - 1], true);
        if (order->action == WIRE__STEER__ACTION__RETRY && names(order, user, id) &&
            !is_cancelled_in(mark, id))
            set_cancelled(user, &user->sim_tasks[id - 1], false);
    }
}

void audit_steering_write(struct user *user, const Wire__Mark *mark)
{
    const struct sim *sim = user->computer.sim;
    if (!sim->is_steered || mark->job != user->job)
        return;
    if (sim->audit.order && sim->audit.order->job == user->head->job)
        take_order(user, sim->audit.order, mark);
    demand_cancelled(user, mark);
    demand_settings(user, combine(user, overrides_in(mark), NULL));
}

void audit_steering_commit(struct user *user, const Wire__Mark *mark)
{
    const struct sim *sim = user->computer.sim;
    user->record.steering.durable = combine(user, overrides_in(mark), NULL);
    for (uint64_t id = 1; sim->is_steered && id <= user->sim_task_count; id++) {
        struct audit_task_steering *steering = &user->sim_tasks[id - 1].steering;
        steering->is_durable = is_cancelled_in(mark, id);
        steering->since_ms =
            audit_since_ms(sim, steering->is_durable && steering->is_cancelled, steering->since_ms);
    }
}

void audit_steering_restart(struct sim *sim)
{
    for (size_t i = 0; sim->is_steered && i < sim->users.count; i++) {
        struct user *user = deque_at(&sim->users, i);
        user->record.steering.written = user->record.steering.durable;
        for (uint64_t k = 0; k < user->sim_task_count; k++)
            if (user->sim_tasks[k].steering.is_cancelled != user->sim_tasks[k].steering.is_durable)
                set_cancelled(user, &user->sim_tasks[k], user->sim_tasks[k].steering.is_durable);
    }
}

void audit_steering_retry(struct user *stage, const Wire__Steer *retry)
{
    const bool was_stopped = !stage->spec.stage && stage->record.counts[LEDGER_WAITING];
    for (uint64_t id = 1; id <= stage->sim_task_count; id++) {
        struct sim_task *sim_task = &stage->sim_tasks[id - 1];
        sim_task->steering.is_durable =
            !names(retry, stage, id) &&
            (was_stopped ? sim_task->stored : sim_task->steering.is_durable);
        set_cancelled(stage, sim_task, sim_task->steering.is_durable);
    }
}

void audit_steering_revive(struct user *user, const Wire__Mark *mark)
{
    for (uint64_t i = 0; !user->record.steering.retries_some && i < user->sim_task_count; i++) {
        user->sim_tasks[i].steering.is_durable = false;
        set_cancelled(user, &user->sim_tasks[i], false);
    }
    demand_cancelled(user, mark);
    demand_settings(user, combine(user, overrides_in(mark), NULL));
}

void audit_steering_loan(const struct user *user, const Wire__Job *spec)
{
    demand_settings(user, overrides_of(spec, 0));
}

/* A hub that cannot commit cannot load the tasks that workers claim, and so cannot name them. */
static void demand_not_cancelled(const struct run *run, const char *what)
{
    struct sim *sim = run->computer->sim;
    const uint64_t since_ms = run->sim_task->steering.since_ms;
    audit_demand(sim,
                 !since_ms || sim->hub->disk_mends_ms > sim->now_ms ||
                     !audit_has_had_news(run, MAX(since_ms, sim->hub->disk_mends_ms)),
                 "cancel: " TASK " %s long after it was cancelled", run->user->job,
                 run->sim_task->id, what);
}

/* A copy that has lost a race or a vote holds no loan while it is being killed. */
static bool counts_against_cap(const struct run *run, const struct user *head)
{
    return run->user->head == head && !run->user->spec.speculate &&
           !(quorum_duplicates(&run->user->spec) && run->sim_task->steering.was_cancelled);
}

/* A lower cap lets tasks finish, but then none starts. The hub cannot count the tasks of a worker
 * that it has given up, or that has yet to hear of the cap. */
static void demand_below_cap(const struct run *run)
{
    struct sim *sim = run->computer->sim;
    const struct audit_steering *steering = &run->user->record.steering;
    const uint32_t cap = audit_settings_of(run->user).max_running;
    if (!cap || !counts_against_cap(run, run->user->head) ||
        (steering->set_ms && !audit_has_had_news(run, steering->set_ms)))
        return;
    uint32_t running = 0;
    for (size_t i = 0; i < sim->nodes.count; i++) {
        const struct computer *node = deque_at(&sim->nodes, i);
        if (node->running.count && sim->audit.faults &&
            (!node->view.present || sim_link_in_touch_ms(node) < CALM_MS ||
             sim->now_ms < sim->hub->booted_ms + CALM_MS ||
             sim->now_ms < sim->hub->disk_mends_ms + CALM_MS))
            return;
        for (size_t k = 0; k < node->running.count; k++)
            running += counts_against_cap(deque_at(&node->running, k), run->user->head);
    }
    audit_demand(sim, running <= cap, "cap: job %" PRIu64 " runs %" PRIu32 " tasks at once",
                 run->user->job, running);
}

void audit_steering_start(const struct run *run)
{
    demand_not_cancelled(run, "starts");
    if (run->computer->sim->is_steered)
        demand_below_cap(run);
}

void audit_steering_exit(const struct run *run)
{
    demand_not_cancelled(run, "runs on");
}

void audit_steering_result(const struct user *user, const struct run *run,
                           const Wire__Result *result)
{
    struct sim *sim = user->computer.sim;
    const struct audit_task_steering *steering = &user->sim_tasks[result->task - 1].steering;
    audit_demand(sim, result->cause != WIRE__RESULT__CAUSE__CANCELLED || steering->was_cancelled,
                 "cancel: " TASK " fails as cancelled, though nobody named it", user->job,
                 result->task);
    audit_demand(sim, !run || run->id > steering->runs_at_retry || quorum_duplicates(&user->spec),
                 "steering: " TASK " gets a result from before its retry", user->job, result->task);
}

void audit_steering_rest(struct sim *sim)
{
    uint64_t running = 0;
    for (size_t i = 0; i < sim->nodes.count; i++)
        running += ((const struct computer *)deque_at(&sim->nodes, i))->running.count;
    audit_demand(sim,
                 sql_number(&sim->sim_ledger_writer.ledger->sql, "SELECT count(*) FROM live",
                            NULL) <= running,
                 "live: the ledger lists a task as running for ever");
    for (size_t i = 0; i < sim->users.count; i++) {
        const struct user *user = deque_at(&sim->users, i);
        /* A task beyond the window fails only when its turn comes. */
        const bool is_loaded =
            !user->record.ended && !user->orphaned && user->sim_task_count <= JOB_WINDOW_TASKS / 2;
        for (uint64_t k = 0; is_loaded && k < user->sim_task_count; k++)
            audit_demand(sim,
                         !user->sim_tasks[k].steering.is_durable ||
                             !user_tasks_is_ready(user, &user->sim_tasks[k]),
                         "cancel: " TASK " waits for ever", user->job, k + 1);
    }
}
