#include "core/coordinator/retry.h"

#include "base/words.h"
#include "core/coordinator/coordinator.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/loan.h"
#include "core/coordinator/member.h"
#include "core/coordinator/probation.h"
#include "core/coordinator/result_commit.h"
#include "core/coordinator/schedule/gang_result.h"
#include "core/coordinator/schedule/placement.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/task_queue.h"
#include "core/coordinator/vote/ballot.h"
#include "wire/amount.h"
#include "wire/ending.h"
#include "wire/memory.h"
#include "wire/message.h"
#include "wire/proto.h"
#include "wire/quorum.h"
#include "wire/range.h"
#include "wire/result.h"
#include "wire/validate.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_OPINIONS = 8 }; /* hosts that are asked to run a task whose program seems missing */

void retry_requeue(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                   const Wire__Result *result)
{
    result_commit_attempt(coordinator, job, task, result);
    outbox_discard(coordinator->outbox, result);
    task->attempt++;
    task_queue_put_back(job, task);
    job->retries.last_write = coordinator->outbox->writes;
}

/* A run's workers do not outlive its coordinator, and a group starts again as a whole anyway. */
bool retry_awaits_commit(const struct coordinator *coordinator, const struct job *job)
{
    return job->retries.last_write > coordinator->outbox->committed && !job->attached &&
           !job->spec->together;
}

/* It spends no try (promise 4). */
void retry_after_loss(struct coordinator *coordinator, struct job *job, const struct loan *closed,
                      bool crashed)
{
    static const char too_many[] = "too many workers were lost while they ran this task";
    struct ballot *ballot = closed->ballot;
    Wire__Task *task = ballot ? ballot->task : closed->task;
    Wire__Result result = WIRE__RESULT__INIT;
    result.kind = WIRE__RESULT__KIND__RETURNED;
    /* The copies of a race are one try between them. */
    const bool outlived = ballot && ballot->loans.count && quorum_of(job->spec) == 1;
    gang_result_excuse(job);
    /* A range goes in single tasks after one loss, so it is not blamed for a second. */
    if (!crashed || closed->cancelled || outlived || (task->count && task->losses)) {
        loan_return_task(job, closed);
    } else if (++task->losses < JOB_MAX_LOSSES || job->spec->as_one) {
        result_commit_attempt(coordinator, job, task, &result);
        loan_return_task(job, closed);
    } else if (ballot) {
        ballot_fail(ballot, WIRE__RESULT__CAUSE__TOO_MANY_LOSSES, alloc_string(too_many));
        loan_return_task(job, closed);
    } else {
        result_commit_refuse(coordinator, job, task, WIRE__RESULT__CAUSE__TOO_MANY_LOSSES,
                             too_many);
    }
}

/* Whether the host has shown itself broken, and another may do better. */
static bool is_host_to_blame(const struct coordinator *coordinator, const struct job *job,
                             const struct job_worker *job_worker, const Wire__Task *task,
                             const Wire__Result *result)
{
    const bool known = job_worker->quarantine && !job_worker->broken;
    if (!result_lacks_program(result))
        return known && job_worker_has_alternative(coordinator, job, task, job_worker->member);
    if (job_worker->successes && !job_worker->quarantine && task->n_failed_on)
        return false;
    /* Where it is known to lack the program, the task waits for a worker that has it. */
    return known || (task->n_failed_on + 1 < MAX_OPINIONS &&
                     job_worker_has_alternative(coordinator, job, task, job_worker->member));
}

void retry_elsewhere(struct coordinator *coordinator, struct job *job,
                     struct job_worker *job_worker, Wire__Task *task, Wire__Result *result)
{
    const bool is_new = !job_worker_has_failed(task, job_worker->member);
    if (is_new) {
        task->failed_on =
            alloc_resize(task->failed_on, task->n_failed_on + 1, sizeof *task->failed_on);
        task->failed_on[task->n_failed_on++] = job_worker->member->node;
    }
    job_worker_add_doubt(coordinator, job, job_worker, is_new, result_lacks_program(result));
    retry_requeue(coordinator, job, task, result);
}

static uint64_t find_most_memory(const struct coordinator *coordinator, struct needs needs)
{
    uint64_t most = 0;
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        if (member->state != MEMBER_LOST && placement_fit_task(member, needs))
            most = MAX(most, amount_of(member->hello->resources, member->hello->n_resources,
                                       AMOUNT_MEMORY));
    }
    return most;
}

static void reserve_memory(Wire__Task *task, uint64_t bytes)
{
    Wire__TaskSpec *spec = task->spec =
        task->spec ? task->spec : proto_new(&wire__task_spec__descriptor);
    Wire__Amount *memory = amount_find(spec->needs, spec->n_needs, AMOUNT_MEMORY);
    if (!memory) {
        spec->needs = alloc_resize(spec->needs, spec->n_needs + 1, sizeof(Wire__Amount *));
        memory = spec->needs[spec->n_needs++] = proto_new(&wire__amount__descriptor);
        memory->name = alloc_string(AMOUNT_MEMORY);
    }
    memory->amount = bytes;
}

/* The task may still have been growing, so it gets twice as much, which also bounds its stops by a
 * logarithm. The tasks of a group or a vote cannot differ in their needs. */
static bool raise_memory(struct coordinator *coordinator, const struct job *job, Wire__Task *task,
                         const Wire__Result *result)
{
    const struct needs needs = {job->spec, task->spec};
    const uint64_t reserved = needs_amount(needs, AMOUNT_MEMORY);
    const uint64_t least = MAX(result->peak_bytes, reserved);
    const uint64_t most = find_most_memory(coordinator, needs);
    if (least >= most || job->spec->together || quorum_duplicates(job->spec) ||
        (task->spec && !reserved && task->spec->n_needs >= VALIDATE_MAX_RESOURCES))
        return false;
    const uint64_t bytes = least + MIN(MAX(least, 1), most - least);
    reserve_memory(task, bytes);
    char *title = job->attached ? alloc_string("") : staged_job_title(job);
    outbox_warn(coordinator->outbox,
                "task %" PRIu64 "%s%s runs again with %" PRIu64 "M reserved: %s", task->seq,
                job->attached ? "" : " of ", title, memory_megabytes(bytes), result->trouble);
    free(title);
    return true;
}

void retry_or_accept(struct coordinator *coordinator, struct job *job, Wire__Task *task,
                     Wire__Result *result)
{
    const bool failed = result_failed(result);
    const bool is_short = failed && result->cause == WIRE__RESULT__CAUSE__MEMORY_SHORT;
    if (is_short && raise_memory(coordinator, job, task, result)) {
        retry_requeue(coordinator, job, task, result);
        return;
    }
    task->failures += failed;
    const uint32_t tries = ending_tries(job->spec, task->spec);
    if (failed && (tries ? task->failures < tries : !is_short))
        retry_requeue(coordinator, job, task, result);
    else
        result_commit_accept(coordinator, job, task, result);
}

void retry_believe(struct coordinator *coordinator, struct job *job, struct job_worker *job_worker,
                   Wire__Task *task, Wire__Result *result)
{
    const bool failed = result_failed(result);
    struct words hosts = {0};
    for (size_t i = 0; i < task->n_failed_on; i++) {
        const struct member *member = member_find(coordinator, task->failed_on[i]);
        words_add(&hosts, member ? member->hello->name : "a former worker");
    }
    Wire__Result told = *result;
    told.broken_hosts = hosts.items;
    told.n_broken_hosts = hosts.count;

    prefetch_learn(&job->prefetch, result);
    for (size_t i = 0; i < task->n_failed_on; i++) {
        struct job_worker *doubted = map_get(&job->job_workers, task->failed_on[i]);
        if (doubted)
            job_worker_resolve_doubt(coordinator, job, doubted, task->seq,
                                     failed ? NULL : job_worker);
    }
    task->n_failed_on = 0;
    job_worker_note_believed(job_worker, failed ? 0 : range_count(task));
    retry_or_accept(coordinator, job, task, &told);
    words_free(&hosts);
}

void retry_after_run(struct coordinator *coordinator, struct job *job,
                     struct job_worker *job_worker, Wire__Task *task, Wire__Result *result)
{
    const bool doubtful = result_failed(result) && !job->spec->together &&
                          !job->spec->shares_stream && !memory_has_stopped(result);
    const bool started = !result_lacks_program(result);
    if (doubtful && started)
        job_worker_note_failure(job_worker);
    if (doubtful && is_host_to_blame(coordinator, job, job_worker, task, result))
        retry_elsewhere(coordinator, job, job_worker, task, result);
    else if (!doubtful || !started || !probation_hold(coordinator, job, job_worker, task, result))
        retry_believe(coordinator, job, job_worker, task, result);
}
