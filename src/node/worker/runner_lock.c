/* --lock: an attempt waits for its job's lock, and holds it until its errand is freed. The
 * guardian is told when each lease ends, so the task stops in time even if this process cannot act.
 */
#include "node/worker/runner_state.h"

#include "wire/proto.h"

#include <inttypes.h>

void runner_set_court(struct runner *runner, struct court court)
{
    runner->court = court;
}

static void warn(const struct errand *errand, const char *what, const char *why)
{
    const struct runner_hooks *hooks = &errand->job->runner->hooks;
    struct error news;
    error_format(&news, "task %" PRIu64 " %s the lock %s: %s", errand->task->seq, what,
                 errand->job->lodging.spec->lock, why);
    hooks->warn(hooks->context, news.text);
}

static void renew(const struct errand *errand)
{
    Wire__Order order = WIRE__ORDER__INIT;
    order.kind = WIRE__ORDER__KIND__RENEW;
    order.id = errand->order;
    order.lease_end_ms = petition_deadline_ms(errand->petition);
    guardian_order(errand->job->runner->parts.guardian, &order);
}

static void on_news(void *context, enum pleader_news news, const Wire__Reply *reply)
{
    struct errand *errand = context;
    struct runner *runner = errand->job->runner;
    const bool waits = errand->phase == ERRAND_LOCKING;
    if (waits && news == PLEADER_STALLED) {
        if (!errand->stalled)
            warn(errand, "waits for", reply->why);
        errand->stalled = true;
    } else if (waits && news == PLEADER_HELD) {
        errand->fence = reply->fence;
        errand->seat = reply->seat;
        runner_answer(runner, (struct event){EVENT_SEATED, .slot = errand->start.slot}, NULL, NULL);
        const int fd = petition_descriptor(errand->petition);
        const bool shared =
            fd < 0 || guardian_share_lock(runner->parts.guardian, errand->start.slot, fd);
        runner_task_proceed(errand, shared ? NULL : "too many files are open to hold the lock");
    } else if (waits) {
        runner_task_proceed(errand, reply->why);
    } else if (errand->phase == ERRAND_ORDERED && news == PLEADER_HELD) {
        renew(errand);
    } else if (errand->phase == ERRAND_ORDERED && news != PLEADER_STALLED) {
        /* The core runs again what was killed without its asking, and counts no try. */
        warn(errand, "will run again, as it has lost", reply->why);
        runner_task_kill(errand, WIRE__ORDER__KIND__KILL);
    }
    runner_settle(runner);
}

void runner_lock_take(struct errand *errand)
{
    const struct runner *runner = errand->job->runner;
    const Wire__Job *spec = errand->job->lodging.spec;
    if (!runner->court.directory) {
        runner_task_proceed(errand, "this node cannot take locks");
        return;
    }
    if (!errand->task)
        errand->start.task = errand->task = proto_copy(errand->start.task);
    errand->phase = ERRAND_LOCKING;
    errand->petition = petition_open(runner->parts.loop, &runner->court, on_news, errand);
    petition_lock(errand->petition, spec->lock, spec->seats);
}

void runner_lock_describe(const struct errand *errand, struct order *order)
{
    if (!errand->seat)
        return;
    words_adopt(&order->variables, alloc_format("MUSTER_FENCE=%" PRIu64, errand->fence));
    words_adopt(&order->variables, alloc_format("MUSTER_SEAT=%" PRIu32, errand->seat));
    order->wire.variables = order->variables.items;
    order->wire.n_variables = order->variables.count;
    order->wire.lease_end_ms = petition_deadline_ms(errand->petition);
}

void runner_lock_drop_all(struct runner *runner)
{
    bool held = false;
    size_t cursor = 0;
    for (const struct errand *errand; (errand = map_next(&runner->errands, &cursor));)
        held = held || (errand->petition && errand->phase == ERRAND_ORDERED);
    if (held)
        guardian_end_holders(runner->parts.guardian);
    cursor = 0;
    for (struct errand *errand; (errand = map_next(&runner->errands, &cursor));
         errand->petition = NULL)
        petition_close(errand->petition);
}
