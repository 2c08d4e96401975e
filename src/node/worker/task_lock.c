#include "node/worker/task_lock.h"

#include "node/worker/running_task.h"
#include "wire/proto.h"

#include <inttypes.h>

void runner_set_lock_endpoint(struct runner *runner, struct lock_endpoint lock_endpoint)
{
    runner->lock_endpoint = lock_endpoint;
}

static void warn(const struct running_task *running, const char *what, const char *why)
{
    const struct runner_hooks *hooks = &running->job->runner->hooks;
    struct error news;
    error_format(&news, "task %" PRIu64 " %s the lock %s: %s", running->task->seq, what,
                 running->job->job_env.spec->lock, why);
    hooks->warn(hooks->context, news.text);
}

static void renew(const struct running_task *running)
{
    Wire__Order order = WIRE__ORDER__INIT;
    order.kind = WIRE__ORDER__KIND__RENEW;
    order.id = running->order_id;
    order.lease_end_ms = lock_client_deadline_ms(running->lock.client);
    guardian_order(running->job->runner->parts.guardian, &order);
}

static void on_news(void *context, enum lease_client_news news, const Wire__Reply *reply)
{
    struct running_task *running = context;
    struct runner *runner = running->job->runner;
    const bool waits = running->phase == RUNNING_TASK_LOCKING;
    if (waits && news == LEASE_CLIENT_STALLED) {
        if (!running->lock.stalled)
            warn(running, "waits for", reply->why);
        running->lock.stalled = true;
    } else if (waits && news == LEASE_CLIENT_HELD) {
        running->lock.fence = reply->fence;
        running->lock.seat = reply->seat;
        runner_answer(runner, (struct event){EVENT_RUNNING, .running.slot = running->start.slot},
                      NULL, NULL);
        const int fd = lock_client_descriptor(running->lock.client);
        const bool shared =
            fd < 0 || guardian_share_lock(runner->parts.guardian, running->start.slot, fd);
        running_task_proceed(running, shared ? NULL : "too many files are open to hold the lock");
    } else if (waits) {
        running_task_proceed(running, reply->why);
    } else if (running->phase == RUNNING_TASK_ORDERED && news == LEASE_CLIENT_HELD) {
        renew(running);
    } else if (running->phase == RUNNING_TASK_ORDERED && news != LEASE_CLIENT_STALLED) {
        /* The core runs again what was killed without its asking, and counts no try. */
        warn(running, "will run again, as it has lost", reply->why);
        running_task_kill(running, WIRE__ORDER__KIND__KILL);
    }
    runner_settle(runner);
}

void task_lock_take(struct running_task *running)
{
    const struct runner *runner = running->job->runner;
    const Wire__Job *spec = running->job->job_env.spec;
    if (!runner->lock_endpoint.directory) {
        running_task_proceed(running, "this node cannot take locks");
        return;
    }
    if (!running->task)
        running->start.task = running->task = proto_copy(running->start.task);
    running->phase = RUNNING_TASK_LOCKING;
    running->lock.client =
        lock_client_open(runner->parts.loop, &runner->lock_endpoint, on_news, running);
    lock_client_lock(running->lock.client, spec->lock, spec->seats);
}

void task_lock_describe(const struct running_task *running, struct spawn_request *request)
{
    if (!running->lock.seat)
        return;
    words_adopt(&request->variables, alloc_format("MUSTER_FENCE=%" PRIu64, running->lock.fence));
    words_adopt(&request->variables, alloc_format("MUSTER_SEAT=%" PRIu32, running->lock.seat));
    request->wire.variables = request->variables.items;
    request->wire.n_variables = request->variables.count;
    request->wire.lease_end_ms = lock_client_deadline_ms(running->lock.client);
}

void task_lock_drop_all(struct runner *runner)
{
    bool held = false;
    size_t cursor = 0;
    for (const struct running_task *running; (running = map_next(&runner->running_tasks, &cursor));)
        held = held || (running->lock.client && running->phase == RUNNING_TASK_ORDERED);
    if (held)
        guardian_end_holders(runner->parts.guardian);
    cursor = 0;
    for (struct running_task *running; (running = map_next(&runner->running_tasks, &cursor));
         running->lock.client = NULL)
        lock_client_close(running->lock.client);
}
