#include "core/worker/slots.h"

#include "core/worker/start_gate.h"
#include "core/worker/worker.h"
#include "core/worker/worker_job.h"
#include "wire/amount.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void slots_reserve(struct slots *slots, uint32_t count)
{
    if (count <= slots->count)
        return;
    slots->attempts = alloc_resize(slots->attempts, count, sizeof *slots->attempts);
    memset(slots->attempts + slots->count, 0, (count - slots->count) * sizeof *slots->attempts);
    slots->count = count;
}

static uint64_t need_of(const Wire__Job *spec, const char *name)
{
    return amount_of(spec->needs, spec->n_needs, name);
}

bool slots_have_resources(const struct worker *worker, const Wire__Job *spec)
{
    for (size_t i = 0; i < spec->n_needs; i++) {
        const char *name = spec->needs[i]->name;
        uint64_t wanted = spec->needs[i]->amount;
        for (uint32_t slot = 0; slot < worker->slots.count; slot++)
            if (worker->slots.attempts[slot].worker_job)
                wanted += need_of(worker->slots.attempts[slot].worker_job->spec, name);
        if (wanted > amount_of(worker->capacity->resources, worker->capacity->n_resources, name))
            return false;
    }
    return true;
}

static uint64_t take_gpus(struct worker *worker, uint64_t count)
{
    uint64_t taken = 0;
    for (uint64_t gpu = 1; gpu && count; gpu <<= 1) {
        if (!(worker->slots.busy_gpus & gpu)) {
            taken |= gpu;
            count--;
        }
    }
    worker->slots.busy_gpus |= taken;
    return taken;
}

static bool starts_late(const Wire__Job *spec, const Wire__Task *task)
{
    return spec->lock[0] || spec->n_basefiles || task->n_files || task->input_blob;
}

void slots_start(struct worker *worker, struct worker_job *worker_job, bool queued)
{
    assert(worker->slots.used < worker->slots.count);
    uint32_t index = 0;
    while (worker->slots.attempts[index].worker_job)
        index++;
    struct attempt *attempt = &worker->slots.attempts[index];
    *attempt = (struct attempt){.worker_job = worker_job,
                                .task = worker_job_begin_attempt(worker_job),
                                .start_ms = worker->outbox->now_ms,
                                .queued = queued,
                                .awaits_lock = worker_job->spec->lock[0] != '\0',
                                .gpus = take_gpus(worker, need_of(worker_job->spec, AMOUNT_GPUS))};
    attempt->starts_late = starts_late(worker_job->spec, attempt->task);
    worker->slots.unseen += attempt->starts_late && !queued;
    worker->slots.used++;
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

void slots_withdraw(struct worker *worker, const struct attempt *attempt)
{
    if (attempt->queued || attempt->starts_late)
        outbox_emit(worker->outbox,
                    &(struct effect){EFFECT_WITHDRAW,
                                     .slot = (uint32_t)(attempt - worker->slots.attempts) + 1});
}

void slots_kill(struct worker *worker, struct attempt *attempt, enum attempt_fate fate)
{
    if (attempt->fate == ATTEMPT_RUNNING)
        outbox_emit(worker->outbox,
                    &(struct effect){EFFECT_KILL,
                                     .slot = (uint32_t)(attempt - worker->slots.attempts) + 1});
    if (attempt->fate == ATTEMPT_RUNNING || fate == ATTEMPT_CANCELLED)
        attempt->fate = fate;
}

static struct attempt *attempt_in(const struct worker *worker, uint32_t slot)
{
    assert(slot >= 1 && slot <= worker->slots.count && worker->slots.attempts[slot - 1].worker_job);
    return &worker->slots.attempts[slot - 1];
}

void slots_got_lock(struct worker *worker, uint32_t slot)
{
    struct attempt *attempt = attempt_in(worker, slot);
    attempt->awaits_lock = false;
    attempt->start_ms = worker->outbox->now_ms;
    attempt->paused_ms = 0;
}

void slots_chunk(struct worker *worker, const struct attempt_output *output)
{
    const struct attempt *attempt = attempt_in(worker, output->slot);
    Wire__Chunk addressed = *output->chunk;
    addressed.job = attempt->worker_job->job;
    addressed.task = attempt->task->id;
    addressed.lease = attempt->task->lease;
    addressed.slot = output->lane ? output->lane : output->slot;
    addressed.slots = worker->capacity->slots;
    if (worker->link.welcomed)
        outbox_send(worker->outbox, COORDINATOR_NODE, MESSAGE(CHUNK, chunk, &addressed));
}

static void run_again(struct worker *worker, const struct attempt *attempt)
{
    if (attempt->fate == ATTEMPT_CANCELLED)
        worker_job_give_back(worker, attempt->worker_job, attempt->task);
    else
        worker_job_enqueue(worker, attempt->worker_job, attempt->task, true);
}

void slots_exited(struct worker *worker, const struct attempt_exit *exited)
{
    const uint32_t slot = exited->slot;
    const bool killed = exited->killed;
    const struct attempt attempt = *attempt_in(worker, slot);
    worker->slots.attempts[slot - 1] = (struct attempt){0};
    worker->slots.unseen -= attempt.starts_late && !attempt.queued;
    worker->slots.used--;
    worker_job_end_attempt(attempt.worker_job);
    worker->slots.busy_gpus &= ~attempt.gpus;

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
        worker_job_learn_runtime(attempt.worker_job, result.runtime_us / 1000);
    }
    start_gate_clear_refusals(&worker->start_gate);
    worker_job_repay(worker, attempt.worker_job, attempt.task, &result);
}

void slots_enforce_timeouts(struct worker *worker)
{
    for (uint32_t i = 0, seen = 0; seen < worker->slots.used; i++) {
        struct attempt *attempt = &worker->slots.attempts[i];
        if (!attempt->worker_job)
            continue;
        seen++;
        if (attempt->fate == ATTEMPT_RUNNING && attempt->worker_job->timeout_ms &&
            !attempt->awaits_lock &&
            outbox_is_due(worker->outbox, attempt->start_ms + attempt->worker_job->timeout_ms))
            slots_kill(worker, attempt, ATTEMPT_TIMED_OUT);
    }
}

void slots_discount_pause(struct slots *slots, uint64_t paused_ms, bool for_owner)
{
    for (uint32_t i = 0; i < slots->count; i++) {
        slots->attempts[i].start_ms += paused_ms;
        slots->attempts[i].paused_ms += for_owner ? paused_ms : 0;
    }
}

void slots_check(const struct slots *slots, const struct worker_job *worker_job)
{
    const uint32_t of_job = worker_job->attempts;
    uint32_t used = 0, found = 0, unseen = 0;
    uint64_t gpus = 0;
    for (uint32_t i = 0; i < slots->count; i++) {
        used += slots->attempts[i].worker_job != NULL;
        found += slots->attempts[i].worker_job == worker_job;
        unseen += slots->attempts[i].starts_late && !slots->attempts[i].queued;
        gpus |= slots->attempts[i].gpus;
    }
    assert(used == slots->used);
    assert(found == of_job);
    assert(unseen == slots->unseen);
    assert(gpus == slots->busy_gpus);
}

void slots_free(struct slots *slots)
{
    for (uint32_t i = 0; i < slots->count; i++)
        proto_free(slots->attempts[i].task);
    free(slots->attempts);
}
