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

bool attempt_fits(const struct worker *worker, const Wire__Job *spec)
{
    for (size_t i = 0; i < spec->n_needs; i++) {
        const char *name = spec->needs[i]->name;
        uint64_t wanted = spec->needs[i]->amount;
        for (uint32_t slot = 0; slot < worker->slot_count; slot++)
            if (worker->slots[slot].worker_job)
                wanted += need_of(worker->slots[slot].worker_job->spec, name);
        if (wanted > amount_of(worker->capacity->resources, worker->capacity->n_resources, name))
            return false;
    }
    return true;
}

static uint64_t take_gpus(struct worker *worker, uint64_t count)
{
    uint64_t taken = 0;
    for (uint64_t gpu = 1; gpu && count; gpu <<= 1) {
        if (!(worker->busy_gpus & gpu)) {
            taken |= gpu;
            count--;
        }
    }
    worker->busy_gpus |= taken;
    return taken;
}

static bool starts_late(const Wire__Job *spec, const Wire__Task *task)
{
    return spec->lock[0] || spec->n_basefiles || task->n_files || task->input_blob;
}

void attempt_start(struct worker *worker, struct worker_job *worker_job, bool queued)
{
    uint32_t index = 0;
    while (worker->slots[index].worker_job)
        index++;
    assert(index < worker->slot_count);
    struct attempt *attempt = &worker->slots[index];
    *attempt = (struct attempt){.worker_job = worker_job,
                                .task = deque_pop_front(&worker_job->queue),
                                .start_ms = worker->outbox->now_ms,
                                .queued = queued,
                                .awaits_lock = worker_job->spec->lock[0] != '\0',
                                .gpus = take_gpus(worker, need_of(worker_job->spec, AMOUNT_GPUS))};
    attempt->starts_late = starts_late(worker_job->spec, attempt->task);
    worker->unseen += attempt->starts_late && !queued;
    worker->running++;
    worker_job->attempts++;
    start_gate_pass(worker, worker_job);
    outbox_emit(worker->outbox,
                &(struct effect){EFFECT_START, .start = {.job = worker_job->job,
                                                         .task = attempt->task,
                                                         .slot = index + 1,
                                                         .slots = worker->capacity->slots,
                                                         .queued = queued,
                                                         .total = worker_job->total,
                                                         .gpus = attempt->gpus}});
}

void attempt_withdraw(struct worker *worker, const struct attempt *attempt)
{
    if (attempt->queued || attempt->starts_late)
        outbox_emit(
            worker->outbox,
            &(struct effect){EFFECT_WITHDRAW, .slot = (uint32_t)(attempt - worker->slots) + 1});
}

void attempt_kill(struct worker *worker, struct attempt *attempt, enum attempt_fate fate)
{
    if (attempt->fate == ATTEMPT_RUNNING)
        outbox_emit(worker->outbox,
                    &(struct effect){EFFECT_KILL, .slot = (uint32_t)(attempt - worker->slots) + 1});
    if (attempt->fate == ATTEMPT_RUNNING || fate == ATTEMPT_CANCELLED)
        attempt->fate = fate;
}

static struct attempt *attempt_in(const struct worker *worker, uint32_t slot)
{
    assert(slot >= 1 && slot <= worker->slot_count && worker->slots[slot - 1].worker_job);
    return &worker->slots[slot - 1];
}

void attempt_seated(struct worker *worker, uint32_t slot)
{
    struct attempt *attempt = attempt_in(worker, slot);
    attempt->awaits_lock = false;
    attempt->start_ms = worker->outbox->now_ms;
    attempt->paused_ms = 0;
}

void attempt_chunk(struct worker *worker, const struct attempt_output *output)
{
    const struct attempt *attempt = attempt_in(worker, output->slot);
    Wire__Chunk addressed = *output->chunk;
    addressed.job = attempt->worker_job->job;
    addressed.task = attempt->task->id;
    addressed.lease = attempt->task->lease;
    addressed.slot = output->lane ? output->lane : output->slot;
    addressed.slots = worker->capacity->slots;
    if (worker->welcomed)
        outbox_send(worker->outbox, COORDINATOR_NODE, MESSAGE(CHUNK, chunk, &addressed));
}

static int compare_times(const void *left, const void *right)
{
    const uint64_t first = *(const uint64_t *)left, second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

static void learn_runtime(struct worker_job *worker_job, uint64_t runtime_ms)
{
    worker_job->runtimes_ms[worker_job->runtime_count++ % WORKER_RUNTIME_SAMPLES] = runtime_ms;
    if (worker_job->runtime_count < MEDIAN_MIN_SAMPLES)
        return;
    uint64_t sorted[WORKER_RUNTIME_SAMPLES];
    const size_t count = MIN(worker_job->runtime_count, WORKER_RUNTIME_SAMPLES);
    memcpy(sorted, worker_job->runtimes_ms, sizeof sorted);
    qsort(sorted, count, sizeof *sorted, compare_times);
    const uint64_t median_ms = sorted[count / 2];
    const uint64_t timeout_ms =
        (uint64_t)((double)median_ms * worker_job->spec->timeout_percent / 100);
    worker_job->timeout_ms = MAX(timeout_ms, MIN_RELATIVE_TIMEOUT_MS);
}

static void run_again(struct worker *worker, const struct attempt *attempt)
{
    if (attempt->worker_job->recalled || attempt->fate == ATTEMPT_CANCELLED)
        worker_give_back(worker, attempt->worker_job, attempt->task);
    else
        deque_push_front(&attempt->worker_job->queue, attempt->task);
}

void attempt_exited(struct worker *worker, const struct attempt_exit *exited)
{
    const uint32_t slot = exited->slot;
    const bool killed = exited->killed;
    const struct attempt attempt = *attempt_in(worker, slot);
    worker->slots[slot - 1] = (struct attempt){0};
    worker->unseen -= attempt.starts_late && !attempt.queued;
    worker->running--;
    attempt.worker_job->attempts--;
    worker->busy_gpus &= ~attempt.gpus;

    Wire__Result result = *exited->result;
    result.slot = exited->lane ? exited->lane : slot;
    result.slots = worker->capacity->slots;
    result.runtime_us -= MIN(attempt.paused_ms * 1000, result.runtime_us);
    if (result.kind == WIRE__RESULT__KIND__RETURNED) {
        if (start_gate_refused(worker, result.trouble)) {
            run_again(worker, &attempt);
            return;
        }
        result.kind = WIRE__RESULT__KIND__BROKEN;
    } else if (killed && attempt.fate == ATTEMPT_TIMED_OUT) {
        result.exit_code = RESULT_TIMED_OUT;
        result.trouble = "the task timed out";
    } else if (killed || attempt.fate == ATTEMPT_CANCELLED) {
        /* Whatever it exited with, interrupted work is never done (promise 3). */
        outbox_discard(worker->outbox, &result);
        outbox_emit(worker->outbox, &(struct effect){EFFECT_RELEASE, .result = &result});
        run_again(worker, &attempt);
        return;
    } else if (attempt.worker_job->spec->timeout_percent > 0 && !result_failed(&result)) {
        learn_runtime(attempt.worker_job, result.runtime_us / 1000);
    }
    worker->start_gate.refusals = 0;
    worker_repay(worker, attempt.worker_job, attempt.task, &result);
}

void attempt_enforce_timeouts(struct worker *worker)
{
    for (uint32_t i = 0, seen = 0; seen < worker->running; i++) {
        struct attempt *attempt = &worker->slots[i];
        if (!attempt->worker_job)
            continue;
        seen++;
        if (attempt->fate == ATTEMPT_RUNNING && attempt->worker_job->timeout_ms &&
            !attempt->awaits_lock &&
            outbox_is_due(worker->outbox, attempt->start_ms + attempt->worker_job->timeout_ms))
            attempt_kill(worker, attempt, ATTEMPT_TIMED_OUT);
    }
}

void attempt_forgive_pause(struct worker *worker, uint64_t paused_ms)
{
    for (uint32_t i = 0; i < worker->slot_count; i++)
        worker->slots[i].start_ms += paused_ms;
}
