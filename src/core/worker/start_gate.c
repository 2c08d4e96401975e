#include "core/worker/start_gate.h"

#include "core/worker/slots.h"
#include "core/worker/worker.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    PROBE_INTERVAL_MS = 200,
    /* A task this young may not yet show in the load. */
    YOUNG_MS = 20,
    REFUSAL_PAUSE_MS = 100,
    MAX_REFUSALS = 300,
    CEILING_HOLD_MS = 30000,
};

static void probe(struct worker *worker)
{
    struct start_gate *start_gate = &worker->start_gate;
    if (!start_gate->probing && outbox_is_due(worker->outbox, start_gate->next_probe_ms)) {
        start_gate->probing = true;
        outbox_emit(worker->outbox, &(struct effect){.kind = EFFECT_PROBE});
    }
}

static uint32_t young_attempts(const struct worker *worker)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < worker->slots.count; i++)
        count += worker->slots.attempts[i].worker_job &&
                 worker->slots.attempts[i].start_ms + YOUNG_MS > worker->outbox->now_ms;
    return count;
}

static bool machine_has_room(struct worker *worker, struct worker_job *worker_job)
{
    struct start_gate *start_gate = &worker->start_gate;
    const Wire__Job *spec = worker_job->spec;
    const bool fresh = start_gate->fresh && worker->outbox->now_ms < start_gate->next_probe_ms;
    const bool loaded =
        spec->max_load > 0 && start_gate->load + young_attempts(worker) >= spec->max_load;
    const bool full = start_gate->free_bytes < spec->min_free_bytes;
    if (fresh && !loaded && !full)
        return true;
    if (fresh && worker->slots.used == 0 && !worker_job->start_gate.told_why_waiting) {
        worker_job->start_gate.told_why_waiting = true;
        if (full)
            outbox_warn(worker->outbox, "waiting for --memfree: %" PRIu64 " MB are free",
                        start_gate->free_bytes >> 20);
        else
            outbox_warn(worker->outbox, "waiting for --load: the load is %" PRIu32,
                        start_gate->load);
    }
    probe(worker);
    return false;
}

bool start_gate_is_open(struct worker *worker, struct worker_job *worker_job)
{
    struct start_gate *start_gate = &worker->start_gate;
    if (!outbox_is_due(worker->outbox,
                       MAX(worker_job->start_gate.next_start_ms, start_gate->retry_ms)))
        return false;
    if (start_gate->is_strained || worker->eviction.is_overloaded ||
        eviction_holds_back(worker, worker_job))
        return false;
    if (start_gate->ceiling && worker->slots.used >= start_gate->ceiling) {
        if (!outbox_is_due(worker->outbox, start_gate->raise_ceiling_ms))
            return false;
        start_gate->ceiling += start_gate->ceiling / 2 + 1;
        start_gate->raise_ceiling_ms = worker->outbox->now_ms + CEILING_HOLD_MS;
    }
    return (worker_job->spec->max_load <= 0 && !worker_job->spec->min_free_bytes) ||
           machine_has_room(worker, worker_job);
}

void start_gate_pass(struct worker *worker, struct worker_job *worker_job)
{
    /* One more, as the clock may be up to a millisecond past what it shows. */
    if (worker_job->spec->delay_ms)
        worker_job->start_gate.next_start_ms =
            worker->outbox->now_ms + worker_job->spec->delay_ms + 1;
    worker->start_gate.fresh = false;
    worker->start_gate.next_probe_ms = 0;
}

void start_gate_probed(struct worker *worker, uint32_t load, uint64_t free_bytes)
{
    struct start_gate *start_gate = &worker->start_gate;
    start_gate->probing = false;
    start_gate->fresh = true;
    start_gate->next_probe_ms = worker->outbox->now_ms + PROBE_INTERVAL_MS;
    start_gate->load = load;
    start_gate->free_bytes = free_bytes;
}

void start_gate_strain(struct start_gate *start_gate, bool is_strained)
{
    start_gate->is_strained = is_strained;
}

bool start_gate_refused(struct worker *worker, const char *why)
{
    struct start_gate *start_gate = &worker->start_gate;
    /* Half, to leave the tasks room for processes of their own. */
    start_gate->ceiling = MAX(MIN(worker->slots.used, worker->capacity->slots) / 2, 1);
    start_gate->raise_ceiling_ms = worker->outbox->now_ms + CEILING_HOLD_MS;
    if (!start_gate->warned)
        outbox_warn(worker->outbox, "%s; running fewer tasks at once", why);
    start_gate->warned = true;
    if (worker->slots.used > 0)
        return true;
    start_gate->retry_ms = worker->outbox->now_ms + REFUSAL_PAUSE_MS;
    return ++start_gate->refusals <= MAX_REFUSALS;
}

void start_gate_clear_refusals(struct start_gate *start_gate)
{
    start_gate->refusals = 0;
}
