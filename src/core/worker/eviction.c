#include "core/worker/eviction.h"

#include "core/worker/slots.h"
#include "core/worker/worker.h"
#include "wire/amount.h"
#include "wire/memory.h"

#include <assert.h>
#include <inttypes.h>
#include <signal.h>

enum { STALE_MS = 200 };

/* An amount that was merely found, such as a rank's part of its host, is no limit. */
uint64_t eviction_node_bytes(const struct worker *worker)
{
    const Wire__Hello *capacity = worker->capacity;
    return capacity->declares_memory
               ? amount_of(capacity->resources, capacity->n_resources, AMOUNT_MEMORY)
               : UINT64_MAX;
}

static uint64_t reserved_by(const struct attempt *attempt)
{
    return needs_amount((struct needs){attempt->worker_job->spec, attempt->task->spec},
                        AMOUNT_MEMORY);
}

static double excess_of(const struct attempt *attempt)
{
    return (double)attempt->use.bytes - (double)reserved_by(attempt);
}

/* Of a range, nobody knows yet which call it is that runs. */
static bool is_measured(const struct attempt *attempt)
{
    return attempt->use.bytes && attempt->fate == ATTEMPT_RUNNING && !attempt->task->count;
}

static bool passes_memfree(const struct attempt *attempt, const Wire__MemorySample *sample)
{
    return sample->free_bytes < attempt->worker_job->spec->min_free_bytes / 2;
}

/* A task could go on taking memory for as long as its --term-seq waits. */
static void skip_grace(struct worker *worker, struct attempt *attempt)
{
    const uint32_t slot = (uint32_t)(attempt - worker->slots.attempts) + 1;
    if (!attempt->use.has_no_grace)
        outbox_emit(worker->outbox,
                    &(struct effect){EFFECT_SIGNAL, .signal = {slot, SIGKILL, true}});
    attempt->use.has_no_grace = true;
}

static void stop(struct worker *worker, struct attempt *attempt, enum attempt_fate fate)
{
    skip_grace(worker, attempt);
    slots_kill(worker, attempt, fate);
}

static void evict(struct worker *worker, struct attempt *attempt, const char *why)
{
    outbox_warn(worker->outbox, "%s, so task %" PRIu64 " stops and will run again", why,
                attempt->task->seq);
    slots_kill(worker, attempt, ATTEMPT_EVICTED);
}

struct survey {
    struct attempt *furthest; /* over its reservation, or the least under it */
    struct attempt *largest;
    double excess_bytes; /* of all that are over */
    bool is_stopping;    /* some attempt, whose memory is about to be free */
};

static struct survey survey_attempts(const struct worker *worker)
{
    struct survey survey = {0};
    for (uint32_t i = 0; i < worker->slots.count; i++) {
        struct attempt *attempt = &worker->slots.attempts[i];
        survey.is_stopping |= attempt->use.bytes && attempt->fate != ATTEMPT_RUNNING;
        if (!is_measured(attempt))
            continue;
        if (!survey.furthest || excess_of(attempt) > excess_of(survey.furthest))
            survey.furthest = attempt;
        if (!survey.largest || attempt->use.bytes > survey.largest->use.bytes)
            survey.largest = attempt;
        survey.excess_bytes += MAX(excess_of(attempt), 0);
    }
    return survey;
}

/* Where other programs fill the machine, stopping tasks that use little would gain nothing. One
 * that has reserved nearly all must stop too, or the kernel would have to kill it. */
static struct attempt *find_cause(const struct worker *worker, const struct survey *survey,
                                  const Wire__MemorySample *sample, uint64_t used_bytes)
{
    const bool is_full = sample->spare_bytes < worker->eviction.margin_bytes;
    const bool passes_offer = used_bytes > eviction_node_bytes(worker);
    if (!survey->furthest)
        return NULL;
    if (excess_of(survey->furthest) > 0 &&
        (passes_offer ||
         (is_full && 2 * survey->excess_bytes >= (double)worker->eviction.margin_bytes)))
        return survey->furthest;
    return is_full && survey->largest->use.bytes > sample->total_bytes / 2 ? survey->largest : NULL;
}

/* As in GNU parallel, the youngest task goes when half of --memfree is all that is left, unless
 * one is over a reservation. The last one stays, since nothing could then finish. */
static void keep_memfree(struct worker *worker, const Wire__MemorySample *sample)
{
    struct attempt *youngest = NULL, *furthest = NULL;
    for (uint32_t i = 0; worker->slots.used > 1 && i < worker->slots.count; i++) {
        struct attempt *attempt = &worker->slots.attempts[i];
        if (!attempt->worker_job || !passes_memfree(attempt, sample))
            continue;
        if (!youngest || attempt->start_ms >= youngest->start_ms)
            youngest = attempt;
        if (is_measured(attempt) && reserved_by(attempt) &&
            excess_of(attempt) > (furthest ? excess_of(furthest) : 0))
            furthest = attempt;
    }
    if (furthest)
        stop(worker, furthest, ATTEMPT_SHORT_OF_MEMORY);
    else if (youngest && youngest->fate == ATTEMPT_RUNNING)
        evict(worker, youngest, "memory is short");
}

/* Returns what they use together. */
static uint64_t note_uses(struct worker *worker, const Wire__MemorySample *sample)
{
    uint64_t used_bytes = 0;
    for (size_t i = 0; i < sample->n_slots; i++)
        used_bytes += sample->slots[i] ? sample->used_bytes[i] : 0;
    struct eviction *eviction = &worker->eviction;
    eviction->margin_bytes = memory_margin_bytes(sample);
    eviction->others_bytes =
        sample->total_bytes -
        MIN(MIN(sample->free_bytes, sample->spare_bytes) + used_bytes, sample->total_bytes);
    /* No other attempt is stopped while one is stopping, so then that one must not linger. */
    const bool is_short =
        used_bytes > eviction_node_bytes(worker) ||
        (sample->spare_bytes < eviction->margin_bytes && 2 * used_bytes >= eviction->margin_bytes);
    for (size_t i = 0; i < sample->n_slots; i++) {
        assert(sample->slots[i] <= worker->slots.count);
        struct attempt *attempt =
            sample->slots[i] ? &worker->slots.attempts[sample->slots[i] - 1] : NULL;
        if (!attempt || !attempt->worker_job)
            continue;
        const uint64_t limit = attempt->worker_job->spec->memory_limit_bytes;
        const bool is_over_limit = limit && sample->used_bytes[i] > limit;
        if (attempt->fate != ATTEMPT_RUNNING) {
            if (is_over_limit || is_short)
                skip_grace(worker, attempt);
            continue;
        }
        if (!attempt->use.bytes)
            attempt->use.first_others_bytes = eviction->others_bytes;
        attempt->use.bytes = sample->used_bytes[i];
        if (is_over_limit && is_measured(attempt))
            stop(worker, attempt, ATTEMPT_OVER_LIMIT);
    }
    return used_bytes;
}

void eviction_judge(struct worker *worker, const Wire__MemorySample *sample)
{
    const uint64_t used_bytes = note_uses(worker, sample);
    const struct survey survey = survey_attempts(worker);
    if (survey.is_stopping || worker->outbox->now_ms < worker->eviction.heed_ms)
        return;
    struct attempt *cause = find_cause(worker, &survey, sample, used_bytes);
    if (cause)
        stop(worker, cause, ATTEMPT_SHORT_OF_MEMORY);
    else
        keep_memfree(worker, sample);
}

/* Later attempts and trifles do not count, so that a stream of small tasks cannot starve it. */
bool eviction_holds_back(const struct worker *worker, const struct worker_job *worker_job)
{
    enum { TRIFLES_IN_ALL = 50 };
    const Wire__Task *task = deque_at(&worker_job->queue, 0);
    if (task->attempt == 1 || !task->spec)
        return false;
    const Wire__Hello *capacity = worker->capacity;
    const double supply =
        (double)amount_of(capacity->resources, capacity->n_resources, AMOUNT_MEMORY);
    const double need = (double)amount_of(task->spec->needs, task->spec->n_needs, AMOUNT_MEMORY);
    double reserved = 0, excess = 0;
    for (uint32_t i = 0; i < worker->slots.count; i++) {
        const struct attempt *attempt = &worker->slots.attempts[i];
        if (!attempt->worker_job || attempt->task->lease > task->lease)
            continue;
        reserved += (double)reserved_by(attempt);
        excess += MAX(excess_of(attempt), 0);
    }
    return need > 0 && excess > supply / TRIFLES_IN_ALL && need + reserved + excess > supply;
}

void eviction_yield(struct worker *worker)
{
    const struct eviction *eviction = &worker->eviction;
    const struct survey survey = survey_attempts(worker);
    struct attempt *cause =
        survey.furthest && excess_of(survey.furthest) >= (double)eviction->margin_bytes
            ? survey.furthest
            : survey.largest;
    if (cause && !survey.is_stopping && cause->use.bytes >= eviction->margin_bytes &&
        eviction->others_bytes <= cause->use.first_others_bytes + eviction->margin_bytes)
        stop(worker, cause, ATTEMPT_SHORT_OF_MEMORY);
}

void eviction_relieve(struct worker *worker, bool is_overloaded)
{
    worker->eviction.is_overloaded = is_overloaded;
    struct attempt *youngest = NULL;
    for (uint32_t i = 0; is_overloaded && i < worker->slots.count; i++) {
        struct attempt *attempt = &worker->slots.attempts[i];
        if (attempt->worker_job && attempt->fate == ATTEMPT_RUNNING &&
            (!youngest || attempt->start_ms >= youngest->start_ms))
            youngest = attempt;
    }
    if (youngest)
        evict(worker, youngest, "the machine is over its limit");
}

static char *describe(const struct attempt *attempt, const Wire__Result *result)
{
    const uint64_t used = memory_megabytes(result->peak_bytes);
    const uint64_t limit = memory_megabytes(attempt->worker_job->spec->memory_limit_bytes);
    if (result->cause == WIRE__RESULT__CAUSE__MEMORY_SHORT)
        return alloc_format("memory was short, and the task used %" PRIu64
                            "M where it had reserved %" PRIu64 "M",
                            used, memory_megabytes(reserved_by(attempt)));
    /* A cgroup lets it get no further. */
    if (attempt->fate != ATTEMPT_OVER_LIMIT)
        return alloc_format("the task needed more memory than its --mem-limit of %" PRIu64 "M",
                            limit);
    return alloc_format(
        "the task used %" PRIu64 "M of memory, over its --mem-limit of %" PRIu64 "M", used, limit);
}

char *eviction_conclude(struct worker *worker, const struct attempt *attempt, bool killed,
                        Wire__Result *result)
{
    if (killed && attempt->use.bytes)
        worker->eviction.heed_ms = worker->outbox->now_ms + STALE_MS;
    const bool is_short = attempt->fate == ATTEMPT_SHORT_OF_MEMORY;
    if (result->kind != WIRE__RESULT__KIND__RAN || attempt->fate == ATTEMPT_CANCELLED)
        return NULL;
    if (killed && (is_short || attempt->fate == ATTEMPT_OVER_LIMIT)) {
        result->cause =
            is_short ? WIRE__RESULT__CAUSE__MEMORY_SHORT : WIRE__RESULT__CAUSE__MEMORY_LIMIT;
        result->peak_bytes = attempt->use.bytes;
    } else if (memory_has_stopped(result)) { /* by the kernel */
        result->peak_bytes = MAX(result->peak_bytes, attempt->use.bytes);
    } else {
        return NULL;
    }
    /* As when the kernel kills for memory, whichever of its processes died first. */
    result->exit_code = 0;
    result->signal = SIGKILL;
    return result->trouble = describe(attempt, result);
}
