#include "core/worker/worker.h"

#include "wire/amount.h"
#include "wire/result.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MEDIAN_MIN_SAMPLES = 3,
    /* A share of a few milliseconds' median would kill on the scheduler's noise alone. */
    MIN_RELATIVE_TIMEOUT_MS = 100,
};

static uint64_t need_of(const Wire__Job *spec, const char *name)
{
    return amount_of(spec->needs, spec->n_needs, name);
}

bool attempt_fits(const struct work *work, const Wire__Job *spec)
{
    for (size_t i = 0; i < spec->n_needs; i++) {
        const char *name = spec->needs[i]->name;
        uint64_t wanted = spec->needs[i]->amount;
        for (uint32_t slot = 0; slot < work->slot_count; slot++)
            if (work->slots[slot].guest)
                wanted += need_of(work->slots[slot].guest->spec, name);
        if (wanted > amount_of(work->capacity->resources, work->capacity->n_resources, name))
            return false;
    }
    return true;
}

static uint64_t take_gpus(struct work *work, uint64_t count)
{
    uint64_t taken = 0;
    for (uint64_t gpu = 1; gpu && count; gpu <<= 1) {
        if (!(work->busy_gpus & gpu)) {
            taken |= gpu;
            count--;
        }
    }
    work->busy_gpus |= taken;
    return taken;
}

void attempt_start(struct work *work, struct guest *guest, bool queued)
{
    uint32_t index = 0;
    while (work->slots[index].guest)
        index++;
    assert(index < work->slot_count);
    struct attempt *attempt = &work->slots[index];
    *attempt = (struct attempt){.guest = guest,
                                .task = deque_pop_front(&guest->queue),
                                .start_ms = work->outbox->now_ms,
                                .queued = queued,
                                .awaits_lock = guest->spec->lock[0] != '\0',
                                .gpus = take_gpus(work, need_of(guest->spec, AMOUNT_GPUS))};
    work->running++;
    guest->attempts++;
    gate_pass(work, guest);
    outbox_emit(work->outbox,
                &(struct effect){EFFECT_START, .job = guest->job, .task = attempt->task,
                                 .slot = index + 1, .slots = work->capacity->slots,
                                 .queued = queued, .total = guest->total, .gpus = attempt->gpus});
}

void attempt_withdraw(struct work *work, const struct attempt *attempt)
{
    if (attempt->queued)
        outbox_emit(work->outbox, &(struct effect){EFFECT_WITHDRAW,
                                                   .slot = (uint32_t)(attempt - work->slots) + 1});
}

void attempt_kill(struct work *work, struct attempt *attempt, enum attempt_fate fate)
{
    if (attempt->fate == ATTEMPT_RUNNING)
        outbox_emit(work->outbox,
                    &(struct effect){EFFECT_KILL, .slot = (uint32_t)(attempt - work->slots) + 1});
    if (attempt->fate == ATTEMPT_RUNNING || fate == ATTEMPT_CANCELLED)
        attempt->fate = fate;
}

static struct attempt *attempt_in(const struct work *work, uint32_t slot)
{
    assert(slot >= 1 && slot <= work->slot_count && work->slots[slot - 1].guest);
    return &work->slots[slot - 1];
}

void attempt_seated(struct work *work, uint32_t slot)
{
    struct attempt *attempt = attempt_in(work, slot);
    attempt->awaits_lock = false;
    attempt->start_ms = work->outbox->now_ms;
    attempt->paused_ms = 0;
}

void attempt_chunk(struct work *work, const struct event *event)
{
    const struct attempt *attempt = attempt_in(work, event->slot);
    Wire__Chunk addressed = *event->chunk;
    addressed.job = attempt->guest->job;
    addressed.task = attempt->task->id;
    addressed.lease = attempt->task->lease;
    addressed.slot = event->lane ? event->lane : event->slot;
    addressed.slots = work->capacity->slots;
    if (work->welcomed)
        outbox_send(work->outbox, COORDINATOR_NODE, MESSAGE(CHUNK, chunk, &addressed));
}

static int compare_times(const void *left, const void *right)
{
    const uint64_t first = *(const uint64_t *)left, second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

static void learn_runtime(struct guest *guest, uint64_t runtime_ms)
{
    guest->runtimes_ms[guest->runtime_count++ % WORK_RUNTIME_SAMPLES] = runtime_ms;
    if (guest->runtime_count < MEDIAN_MIN_SAMPLES)
        return;
    uint64_t sorted[WORK_RUNTIME_SAMPLES];
    const size_t count = MIN(guest->runtime_count, WORK_RUNTIME_SAMPLES);
    memcpy(sorted, guest->runtimes_ms, sizeof sorted);
    qsort(sorted, count, sizeof *sorted, compare_times);
    const uint64_t median_ms = sorted[count / 2];
    const uint64_t timeout_ms = (uint64_t)((double)median_ms * guest->spec->timeout_percent / 100);
    guest->timeout_ms = MAX(timeout_ms, MIN_RELATIVE_TIMEOUT_MS);
}

static void run_again(struct work *work, const struct attempt *attempt)
{
    if (attempt->guest->recalled || attempt->fate == ATTEMPT_CANCELLED)
        work_give_back(work, attempt->guest, attempt->task);
    else
        deque_push_front(&attempt->guest->queue, attempt->task);
}

void attempt_exited(struct work *work, const struct event *event)
{
    const uint32_t slot = event->slot;
    const bool killed = event->killed;
    const struct attempt attempt = *attempt_in(work, slot);
    work->slots[slot - 1] = (struct attempt){0};
    work->running--;
    attempt.guest->attempts--;
    work->busy_gpus &= ~attempt.gpus;

    Wire__Result result = *event->result;
    result.slot = event->lane ? event->lane : slot;
    result.slots = work->capacity->slots;
    result.runtime_us -= MIN(attempt.paused_ms * 1000, result.runtime_us);
    if (result.kind == WIRE__RESULT__KIND__RETURNED) {
        if (gate_refused(work, result.trouble)) {
            run_again(work, &attempt);
            return;
        }
        result.kind = WIRE__RESULT__KIND__BROKEN;
    } else if (killed && attempt.fate == ATTEMPT_TIMED_OUT) {
        result.exit_code = RESULT_TIMED_OUT;
        result.trouble = "the task timed out";
    } else if (killed || attempt.fate == ATTEMPT_CANCELLED) {
        /* Whatever it exited with, interrupted work is never done (promise 3). */
        outbox_discard(work->outbox, &result);
        outbox_emit(work->outbox, &(struct effect){EFFECT_RELEASE, .result = &result});
        run_again(work, &attempt);
        return;
    } else if (attempt.guest->spec->timeout_percent > 0 && !result_failed(&result)) {
        learn_runtime(attempt.guest, result.runtime_us / 1000);
    }
    work->gate.refusals = 0;
    work_repay(work, attempt.guest, attempt.task, &result);
}

void attempt_enforce_timeouts(struct work *work)
{
    for (uint32_t i = 0, seen = 0; seen < work->running; i++) {
        struct attempt *attempt = &work->slots[i];
        if (!attempt->guest)
            continue;
        seen++;
        if (attempt->fate == ATTEMPT_RUNNING && attempt->guest->timeout_ms &&
            !attempt->awaits_lock &&
            outbox_is_due(work->outbox, attempt->start_ms + attempt->guest->timeout_ms))
            attempt_kill(work, attempt, ATTEMPT_TIMED_OUT);
    }
}

void attempt_forgive_pause(struct work *work, uint64_t paused_ms)
{
    for (uint32_t i = 0; i < work->slot_count; i++)
        work->slots[i].start_ms += paused_ms;
}
