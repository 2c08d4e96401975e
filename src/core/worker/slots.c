#include "core/worker/slots.h"

#include "core/prefetch.h"
#include "core/worker/start_gate.h"
#include "core/worker/worker.h"
#include "core/worker/worker_job.h"
#include "wire/amount.h"
#include "wire/flow.h"
#include "wire/proto.h"
#include "wire/range.h"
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
    slots->budget = PREFETCH_MAX_AHEAD;
}

bool slots_have_room(const struct worker *worker, const struct worker_job *worker_job,
                     struct needs needs)
{
    return !worker_job_is_at_limit(worker, worker_job) &&
           usage_has_room(&worker->slots.usage, needs, worker->capacity);
}

/* 0 unless it agrees with every attempt that there is. */
static uint32_t count_lanes(const struct worker *worker, const struct worker_job *worker_job,
                            struct needs needs)
{
    const struct slots *slots = &worker->slots;
    if (slots->queued < slots->used || !prefetch_may_queue(needs))
        return 0;
    const uint32_t lanes = needs_fit(needs, worker->capacity);
    if (lanes == worker->capacity->slots)
        return slots->narrow ? 0 : lanes;
    const bool agrees = slots->narrow == slots->used && slots->narrow_job == worker_job &&
                        slots->narrow_lanes == lanes;
    return agrees || !slots->used ? lanes : 0;
}

/* On a machine that is short of processes, the core picks each moment itself. So it does while the
 * guardian might give a queued task the slot of one that it has not yet seen. */
bool slots_may_queue(const struct worker *worker, const struct worker_job *worker_job,
                     struct needs needs)
{
    const struct slots *slots = &worker->slots;
    if (slots->stopped || slots->unseen || worker->start_gate.ceiling ||
        slots->tasks >= slots->budget + worker->capacity->slots)
        return false;
    const uint32_t lanes = count_lanes(worker, worker_job, needs);
    return lanes && slots->used < lanes + PREFETCH_MAX_AHEAD;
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
    return spec->lock[0] || spec->n_basefiles || task->n_files || task->input_blob ||
           flow_is_staged(task);
}

static struct needs needs_of(const struct attempt *attempt)
{
    return (struct needs){attempt->worker_job->spec, attempt->task->spec};
}

/* Keeps every count of attempts: it counts this one in with the sign 1, or out with -1. */
static void count_attempt(struct slots *slots, const struct attempt *attempt, int sign)
{
    slots->used += (uint32_t)sign;
    slots->unseen += (uint32_t)(sign * (attempt->starts_late && !attempt->lanes));
    slots->queued += (uint32_t)(sign * (attempt->lanes > 0));
    slots->narrow += (uint32_t)(sign * attempt->narrow);
    slots->tasks += (uint64_t)sign * range_count(attempt->task);
    usage_count(&slots->usage, needs_of(attempt), sign);
}

/* Takes the job's queued attempts back, so that something else can go before them. */
static void take_back_queue(struct worker *worker, const struct worker_job *worker_job)
{
    struct slots *slots = &worker->slots;
    slots->stopped = true;
    slots->budget /= 4;
    for (uint32_t i = 0, seen = 0; seen < worker_job->attempts; i++) {
        seen += slots->attempts[i].worker_job == worker_job;
        if (slots->attempts[i].worker_job == worker_job && slots->attempts[i].lanes)
            slots_withdraw(worker, &slots->attempts[i]);
    }
}

void slots_start(struct worker *worker, struct worker_job *worker_job)
{
    struct slots *slots = &worker->slots;
    const Wire__Job *spec = worker_job->spec;
    const struct needs needs = worker_job_next_needs(worker_job);
    const bool has_room = slots_have_room(worker, worker_job, needs);
    uint32_t lanes = count_lanes(worker, worker_job, needs), index = 0;
    if (has_room && slots->used >= lanes)
        lanes = 0;
    assert(slots->used < slots->count && (has_room || lanes));
    /* The driver would count this one against their lanes, and hold them until it has ended. */
    if (!lanes && slots->narrow)
        take_back_queue(worker, slots->narrow_job);
    while (slots->attempts[index].worker_job)
        index++;
    struct attempt *attempt = &slots->attempts[index];
    *attempt = (struct attempt){
        .worker_job = worker_job,
        .task = worker_job_begin_attempt(worker_job, lanes ? slots->budget / 2 : 1),
        .start_ms = worker->outbox->now_ms,
        .lanes = lanes,
        .narrow = lanes && lanes < worker->capacity->slots,
        .has_begun = !lanes && !spec->lock[0],
        .gpus = take_gpus(worker, needs_amount(needs, AMOUNT_GPUS))};
    attempt->starts_late = starts_late(spec, attempt->task);
    count_attempt(slots, attempt, 1);
    slots->narrow_job = attempt->narrow ? worker_job : slots->narrow_job;
    slots->narrow_lanes = attempt->narrow ? lanes : slots->narrow_lanes;
    slots->stopped = false;
    start_gate_pass(worker, worker_job);

    outbox_emit(worker->outbox,
                &(struct effect){EFFECT_START,
                                 .start = {.job = worker_job->job,
                                           .task = attempt->task,
                                           .slot = index + 1,
                                           .slots = worker->capacity->slots,
                                           .lanes = lanes,
                                           .node_memory_bytes = eviction_node_bytes(worker),
                                           .stops_queue = lanes && prefetch_stops_on_failure(needs),
                                           .total = worker_job->total,
                                           .gpus = attempt->gpus}});
}

void slots_withdraw(struct worker *worker, const struct attempt *attempt)
{
    if (attempt->lanes ? !attempt->has_begun : attempt->starts_late)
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

static void run_again(struct worker *worker, const struct attempt *attempt, Wire__Task *task)
{
    if (attempt->fate == ATTEMPT_CANCELLED)
        worker_job_give_back(worker, attempt->worker_job, task);
    else
        worker_job_requeue(worker, attempt->worker_job, task);
}

static void continue_queue(struct worker *worker, bool stopped)
{
    if (stopped)
        outbox_emit(worker->outbox, &(struct effect){.kind = EFFECT_CONTINUE_QUEUE});
}

/* Leaves the attempt its first count tasks. Returns whether there were more. */
static bool cut_range(struct worker *worker, struct attempt *attempt, uint32_t count)
{
    assert(count <= range_count(attempt->task));
    if (count == range_count(attempt->task))
        return false;
    Wire__Task *rest = attempt->task;
    attempt->task = range_split(rest, count);
    run_again(worker, attempt, rest);
    return true;
}

static void repay(struct worker *worker, struct worker_job *worker_job, Wire__Task *task,
                  Wire__Result *result)
{
    enum { RANGES_FOR_A_SLOT = 3 };
    struct slots *slots = &worker->slots;
    if (result->kind == WIRE__RESULT__KIND__RAN)
        worker_job_learn(worker_job, result);
    if (!result_failed(result))
        slots->budget =
            MIN(slots->budget + range_count(task),
                (uint64_t)RANGES_FOR_A_SLOT * RANGE_MAX_TASKS * worker->capacity->slots);
    worker_job_repay(worker, worker_job, task, result);
}

void slots_running(struct worker *worker, const struct attempt_running *running)
{
    struct attempt *attempt = attempt_in(worker, running->slot);
    const uint64_t now_ms = worker->outbox->now_ms;
    attempt->has_begun = true;
    attempt->start_ms = now_ms - MIN(running->age_ms, now_ms);
    attempt->paused_ms = 0;
    attempt->start_unix_us = running->start_unix_us;
    count_attempt(&worker->slots, attempt, -1);
    if (running->done) {
        Wire__Result done = *running->done;
        Wire__Task *task = range_split(attempt->task, range_result_count(&done));
        done.slot = running->lane;
        done.slots = worker->capacity->slots;
        if (attempt->fate == ATTEMPT_CANCELLED)
            worker_job_give_back(worker, attempt->worker_job, task);
        else
            repay(worker, attempt->worker_job, task, &done);
    }
    const bool cut = cut_range(worker, attempt, 1);
    count_attempt(&worker->slots, attempt, 1);
    if (cut)
        take_back_queue(worker, attempt->worker_job);
    continue_queue(worker, running->stopped);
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

/* Returns whether the task is to run again. If not, the result is as it will be sent. */
static bool is_undone(struct worker *worker, const struct attempt *attempt, bool killed,
                      Wire__Result *result)
{
    if (result->kind == WIRE__RESULT__KIND__RETURNED) {
        result->kind = WIRE__RESULT__KIND__BROKEN;
        return start_gate_refused(worker, result->trouble);
    }
    if (killed && attempt->fate == ATTEMPT_TIMED_OUT) {
        result->exit_code = RESULT_TIMED_OUT;
        result->trouble = "the task timed out";
    } else if (killed || attempt->fate == ATTEMPT_CANCELLED) {
        /* Whatever it exited with, interrupted work is never done (promise 3). */
        outbox_discard(worker->outbox, result);
        outbox_emit(worker->outbox, &(struct effect){EFFECT_RELEASE, .result = result});
        return true;
    }
    return false;
}

/* It may have ended by itself just then, and is still not done (promise 3). */
static void return_evidence(struct worker *worker, const struct attempt *attempt,
                            Wire__Result *result)
{
    result->kind = WIRE__RESULT__KIND__RETURNED;
    result->cause = WIRE__RESULT__CAUSE__CANCELLED;
    if (result->n_files) {
        result->left_files = result->files;
        result->n_left_files = result->n_files;
        result->n_files = 0;
    }
    worker_job_repay(worker, attempt->worker_job, attempt->task, result);
}

void slots_exited(struct worker *worker, const struct attempt_exit *exited)
{
    struct attempt attempt = *attempt_in(worker, exited->slot);
    struct worker_job *worker_job = attempt.worker_job;
    worker->slots.attempts[exited->slot - 1] = (struct attempt){0};
    count_attempt(&worker->slots, &attempt, -1);
    worker_job_end_attempt(worker_job);
    worker->slots.busy_gpus &= ~attempt.gpus;

    Wire__Result result = *exited->result;
    result.slot = exited->lane ? exited->lane : exited->slot;
    result.slots = worker->capacity->slots;
    result.runtime_us -= MIN(attempt.paused_ms * 1000, result.runtime_us);
    char *reason = eviction_conclude(worker, &attempt, exited->killed, &result);
    if (attempt.keeps_evidence && result.kind == WIRE__RESULT__KIND__RAN && result.start_unix_us &&
        !attempt.task->count) {
        if (exited->stopped)
            take_back_queue(worker, worker_job);
        return_evidence(worker, &attempt, &result);
    } else if (!reason && is_undone(worker, &attempt, exited->killed, &result)) {
        if (exited->stopped)
            take_back_queue(worker, worker_job);
        run_again(worker, &attempt, attempt.task);
    } else {
        const bool cut = cut_range(worker, &attempt, range_result_count(&result));
        /* Others of its job may be lent ahead, even if its own needs kept it out of the queue. */
        const bool stops = (attempt.lanes || attempt.task->spec || worker_job->queue.count) &&
                           result_failed(&result) && prefetch_stops_on_failure(needs_of(&attempt));
        if (cut || stops)
            take_back_queue(worker, worker_job);
        result.holds_job =
            stops &&
            worker_job_hold(worker_job, attempt.lanes ? attempt.lanes : worker->capacity->slots);
        start_gate_clear_refusals(&worker->start_gate);
        repay(worker, worker_job, attempt.task, &result);
    }
    free(reason);
    continue_queue(worker, exited->stopped);
}

static void report_start(struct worker *worker, struct attempt *attempt)
{
    enum { SHORT_TASK_MS = 100 }; /* a task of a job of short ones is not reported before this */
    if (attempt->is_reported || !attempt->start_unix_us || !worker->link.welcomed ||
        (prefetch_is_short(&attempt->worker_job->prefetch) &&
         !outbox_is_due(worker->outbox, attempt->start_ms + SHORT_TASK_MS)))
        return;
    Wire__Started started = WIRE__STARTED__INIT;
    started.job = attempt->worker_job->job;
    started.lease = attempt->task->lease;
    started.start_unix_us = attempt->start_unix_us;
    attempt->is_reported = true;
    outbox_send(worker->outbox, COORDINATOR_NODE, MESSAGE(STARTED, started, &started));
}

void slots_advance(struct worker *worker)
{
    for (uint32_t i = 0, seen = 0; seen < worker->slots.used; i++) {
        struct attempt *attempt = &worker->slots.attempts[i];
        seen += attempt->worker_job != NULL;
        if (!attempt->worker_job || attempt->fate != ATTEMPT_RUNNING || !attempt->has_begun)
            continue;
        report_start(worker, attempt);
        const Wire__TaskSpec *own = attempt->task->spec;
        /* The bound keeps the sum below from wrapping round. */
        const uint64_t timeout_ms = own && own->timeout_ms ? MIN(own->timeout_ms, INT64_MAX)
                                                           : attempt->worker_job->timeout_ms;
        if (timeout_ms && !worker->owner.yielding &&
            outbox_is_due(worker->outbox, attempt->start_ms + timeout_ms))
            slots_kill(worker, attempt, ATTEMPT_TIMED_OUT);
    }
}

void slots_report_again(struct slots *slots)
{
    for (uint32_t i = 0; i < slots->count; i++)
        slots->attempts[i].is_reported = false;
}

void slots_cancel(struct worker *worker, struct attempt *attempt, bool keeps_evidence)
{
    attempt->keeps_evidence = attempt->keeps_evidence || keeps_evidence;
    slots_kill(worker, attempt, ATTEMPT_CANCELLED);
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
        unseen += slots->attempts[i].starts_late && !slots->attempts[i].lanes;
        gpus |= slots->attempts[i].gpus;
    }
    assert(used == slots->used && used == slots->usage.tasks);
    assert(found == of_job);
    assert(unseen == slots->unseen);
    assert(gpus == slots->busy_gpus);
}

void slots_free(struct slots *slots)
{
    for (uint32_t i = 0; i < slots->count; i++)
        proto_free(slots->attempts[i].task);
    free(slots->attempts);
    usage_free(&slots->usage);
}
