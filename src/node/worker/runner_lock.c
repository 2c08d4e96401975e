/* --lock: an attempt waits for its job's lock, and holds it until its running task is freed. The
 * guardian is told when each lease ends, so the task stops in time even if this process cannot act.
 */
#include "node/worker/runner_state.h"

#include "wire/proto.h"

#include <inttypes.h>

void runner_set_lock_endpoint(struct runner *runner, struct lock_endpoint lock_endpoint)
{
    runner->lock_endpoint = lock_endpoint;
}

static void warn(const struct running_task *running_task, const char *what, const char *why)
{
    const struct runner_hooks *hooks = &running_task->job->runner->hooks;
    struct error news;
    error_format(&news, "task %" PRIu64 " %s the lock %s: %s", running_task->task->seq, what,
                 running_task->job->job_env.spec->lock, why);
    hooks->warn(hooks->context, news.text);
}

static void renew(const struct running_task *running_task)
{
    Wire__Order spawn_request = WIRE__ORDER__INIT;
    spawn_request.kind = WIRE__ORDER__KIND__RENEW;
    spawn_request.id = running_task->spawn_request;
    spawn_request.lease_end_ms = lock_client_deadline_ms(running_task->lock_client);
    guardian_order(running_task->job->runner->parts.guardian, &spawn_request);
}

static void on_news(void *context, enum lease_client_news news, const Wire__Reply *reply)
{
    struct running_task *running_task = context;
    struct runner *runner = running_task->job->runner;
    const bool waits = running_task->phase == RUNNING_TASK_LOCKING;
    if (waits && news == LEASE_CLIENT_STALLED) {
        if (!running_task->stalled)
            warn(running_task, "waits for", reply->why);
        running_task->stalled = true;
    } else if (waits && news == LEASE_CLIENT_HELD) {
        running_task->fence = reply->fence;
        running_task->seat = reply->seat;
        runner_answer(runner, (struct event){EVENT_SEATED, .slot = running_task->start.slot}, NULL,
                      NULL);
        const int fd = lock_client_descriptor(running_task->lock_client);
        const bool shared =
            fd < 0 || guardian_share_lock(runner->parts.guardian, running_task->start.slot, fd);
        runner_task_proceed(running_task,
                            shared ? NULL : "too many files are open to hold the lock");
    } else if (waits) {
        runner_task_proceed(running_task, reply->why);
    } else if (running_task->phase == RUNNING_TASK_ORDERED && news == LEASE_CLIENT_HELD) {
        renew(running_task);
    } else if (running_task->phase == RUNNING_TASK_ORDERED && news != LEASE_CLIENT_STALLED) {
        /* The core runs again what was killed without its asking, and counts no try. */
        warn(running_task, "will run again, as it has lost", reply->why);
        runner_task_kill(running_task, WIRE__ORDER__KIND__KILL);
    }
    runner_settle(runner);
}

void runner_lock_take(struct running_task *running_task)
{
    const struct runner *runner = running_task->job->runner;
    const Wire__Job *spec = running_task->job->job_env.spec;
    if (!runner->lock_endpoint.directory) {
        runner_task_proceed(running_task, "this node cannot take locks");
        return;
    }
    if (!running_task->task)
        running_task->start.task = running_task->task = proto_copy(running_task->start.task);
    running_task->phase = RUNNING_TASK_LOCKING;
    running_task->lock_client =
        lock_client_open(runner->parts.loop, &runner->lock_endpoint, on_news, running_task);
    lock_client_lock(running_task->lock_client, spec->lock, spec->seats);
}

void runner_lock_describe(const struct running_task *running_task,
                          struct spawn_request *spawn_request)
{
    if (!running_task->seat)
        return;
    words_adopt(&spawn_request->variables,
                alloc_format("MUSTER_FENCE=%" PRIu64, running_task->fence));
    words_adopt(&spawn_request->variables,
                alloc_format("MUSTER_SEAT=%" PRIu32, running_task->seat));
    spawn_request->wire.variables = spawn_request->variables.items;
    spawn_request->wire.n_variables = spawn_request->variables.count;
    spawn_request->wire.lease_end_ms = lock_client_deadline_ms(running_task->lock_client);
}

void runner_lock_drop_all(struct runner *runner)
{
    bool held = false;
    size_t cursor = 0;
    for (const struct running_task *running_task;
         (running_task = map_next(&runner->running_tasks, &cursor));)
        held = held || (running_task->lock_client && running_task->phase == RUNNING_TASK_ORDERED);
    if (held)
        guardian_end_holders(runner->parts.guardian);
    cursor = 0;
    for (struct running_task *running_task;
         (running_task = map_next(&runner->running_tasks, &cursor));
         running_task->lock_client = NULL)
        lock_client_close(running_task->lock_client);
}
