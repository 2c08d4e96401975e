#include "core/worker/worker.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    PROBE_INTERVAL_MS = 200,
    /* A task this young may not yet show in the load. */
    YOUNG_MS = 20,
    REFUSAL_PAUSE_MS = 100,
    MAX_REFUSALS = 300,
    CEILING_HOLD_MS = 30000,
};

static void probe(struct work *work)
{
    struct gate *gate = &work->gate;
    if (!gate->probing && outbox_is_due(work->outbox, gate->next_probe_ms)) {
        gate->probing = true;
        outbox_emit(work->outbox, &(struct effect){.kind = EFFECT_PROBE});
    }
}

static uint32_t young_attempts(const struct work *work)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < work->slot_count; i++)
        count += work->slots[i].guest && work->slots[i].start_ms + YOUNG_MS > work->outbox->now_ms;
    return count;
}

static bool machine_has_room(struct work *work, struct guest *guest)
{
    struct gate *gate = &work->gate;
    const Wire__Job *spec = guest->spec;
    const bool fresh = gate->fresh && work->outbox->now_ms < gate->next_probe_ms;
    const bool loaded = spec->max_load > 0 && gate->load + young_attempts(work) >= spec->max_load;
    const bool full = gate->free_bytes < spec->min_free_bytes;
    if (fresh && !loaded && !full)
        return true;
    if (fresh && work->running == 0 && !guest->told_why_waiting) {
        guest->told_why_waiting = true;
        if (full)
            outbox_warn(work->outbox, "waiting for --memfree: %" PRIu64 " MB are free",
                        gate->free_bytes >> 20);
        else
            outbox_warn(work->outbox, "waiting for --load: the load is %" PRIu32, gate->load);
    }
    probe(work);
    return false;
}

bool gate_is_open(struct work *work, struct guest *guest)
{
    struct gate *gate = &work->gate;
    if (!outbox_is_due(work->outbox, MAX(guest->next_start_ms, gate->retry_ms)))
        return false;
    if (gate->ceiling && work->running >= gate->ceiling) {
        if (!outbox_is_due(work->outbox, gate->raise_ceiling_ms))
            return false;
        gate->ceiling += gate->ceiling / 2 + 1;
        gate->raise_ceiling_ms = work->outbox->now_ms + CEILING_HOLD_MS;
    }
    return (guest->spec->max_load <= 0 && !guest->spec->min_free_bytes) ||
           machine_has_room(work, guest);
}

void gate_pass(struct work *work, struct guest *guest)
{
    /* One more, as the clock may be up to a millisecond past what it shows. */
    if (guest->spec->delay_ms)
        guest->next_start_ms = work->outbox->now_ms + guest->spec->delay_ms + 1;
    work->gate.fresh = false;
    work->gate.next_probe_ms = 0;
}

/* As in GNU parallel, the youngest task goes when half of --memfree is all that is left.
 * The last one stays, since nothing could then finish. */
static void relieve_memory(struct work *work)
{
    struct attempt *youngest = NULL;
    for (uint32_t i = 0; i < work->slot_count; i++) {
        struct attempt *attempt = &work->slots[i];
        if (attempt->guest && attempt->fate == ATTEMPT_EVICTED)
            return;
        if (attempt->guest && work->gate.free_bytes < attempt->guest->spec->min_free_bytes / 2 &&
            (!youngest || attempt->start_ms >= youngest->start_ms))
            youngest = attempt;
    }
    if (!youngest || work->running < 2)
        return;
    outbox_warn(work->outbox, "memory is short, so task %" PRIu64 " stops and will run again",
                youngest->task->seq);
    attempt_kill(work, youngest, ATTEMPT_EVICTED);
}

void gate_probed(struct work *work, uint32_t load, uint64_t free_bytes)
{
    struct gate *gate = &work->gate;
    gate->probing = false;
    gate->fresh = true;
    gate->next_probe_ms = work->outbox->now_ms + PROBE_INTERVAL_MS;
    gate->load = load;
    gate->free_bytes = free_bytes;
    relieve_memory(work);
}

void gate_watch_memory(struct work *work)
{
    for (size_t i = 0; work->running > 1 && i < work->guests.count; i++) {
        const struct guest *guest = deque_at(&work->guests, i);
        if (guest->spec->min_free_bytes)
            probe(work);
    }
}

bool gate_refused(struct work *work, const char *why)
{
    struct gate *gate = &work->gate;
    /* Half, to leave the tasks room for processes of their own. */
    gate->ceiling = MAX(MIN(work->running, work->capacity->slots) / 2, 1);
    gate->raise_ceiling_ms = work->outbox->now_ms + CEILING_HOLD_MS;
    if (!gate->warned)
        outbox_warn(work->outbox, "%s; running fewer tasks at once", why);
    gate->warned = true;
    if (work->running > 0)
        return true;
    gate->retry_ms = work->outbox->now_ms + REFUSAL_PAUSE_MS;
    return ++gate->refusals <= MAX_REFUSALS;
}
