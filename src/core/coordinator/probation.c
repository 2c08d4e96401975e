#include "core/coordinator/probation.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/held_result.h"
#include "core/coordinator/job.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/member_table.h"
#include "core/coordinator/retry.h"
#include "wire/ending.h"

#include <assert.h>
#include <stdlib.h>

/* A worker with several failures, and no more than this many successes for each, fails too. */
enum { SUCCESSES_FOR_A_FAILURE = 4 };

/* What the job's other workers have shown. */
struct evidence {
    bool failing;
    uint64_t successes;
    size_t borrowed;
};

static struct evidence gather_evidence(const struct job *job, const struct job_worker *except)
{
    struct evidence evidence = {0};
    size_t cursor = 0;
    for (const struct job_worker *job_worker;
         (job_worker = map_next(&job->job_workers, &cursor));) {
        if (job_worker == except || job_worker->quarantine)
            continue;
        evidence.failing |= job_worker->failures >= PROBATION_SEVERAL &&
                            job_worker->failures * SUCCESSES_FOR_A_FAILURE >= job_worker->successes;
        evidence.successes += job_worker->successes;
        evidence.borrowed += job_worker->borrowed;
    }
    return evidence;
}

/* --halt promises to act on the first failure. */
static bool may_wait(const struct coordinator *coordinator, const struct job *job,
                     const struct job_worker *job_worker)
{
    const Wire__Halt *halt = job->spec->halt;
    return !job_worker->successes && job->cause == WIRE__ENDED__CAUSE__COMPLETE &&
           (!ending_may_halt(halt) || halt->why == WIRE__HALT__WHY__SUCCESS) &&
           job_worker_has_alternative(coordinator, job, NULL, job_worker->member) &&
           !gather_evidence(job, job_worker).failing;
}

bool probation_hold(struct coordinator *coordinator, struct job *job, struct job_worker *job_worker,
                    Wire__Task *task, const Wire__Result *result)
{
    const uint64_t runtime_ms = result->runtime_us / 1000;
    if (runtime_ms > PROBATION_QUICK_MS || task->n_failed_on ||
        !may_wait(coordinator, job, job_worker))
        return false;
    if (!job_worker->held.results.count)
        deque_push_back(&job->probation.job_workers, job_worker);
    held_result_add(coordinator, &job_worker->held.results, task, result);
    job_worker->held.until_ms = coordinator->outbox->now_ms + PROBATION_WAIT_MS + 2 * runtime_ms;
    return true;
}

static void judge_all(struct coordinator *coordinator, struct job *job,
                      struct job_worker *job_worker,
                      void (*verdict)(struct coordinator *, struct job *, struct job_worker *,
                                      Wire__Task *, Wire__Result *))
{
    for (size_t i = 0; i < job_worker->held.results.count; i++) {
        struct held_result *held = deque_at(&job_worker->held.results, i);
        verdict(coordinator, job, job_worker, held_result_take_task(held), held->result);
    }
    held_result_release_all(coordinator, &job_worker->held.results);
    deque_remove(&job->probation.job_workers, job_worker);
    member_table_vacate(&coordinator->members, job_worker->member);
}

void probation_end(struct coordinator *coordinator, struct job *job, struct job_worker *job_worker)
{
    if (job_worker->held.results.count)
        judge_all(coordinator, job, job_worker, retry_believe);
}

static void blame_host(struct coordinator *coordinator, struct job *job,
                       struct job_worker *job_worker)
{
    char *why = alloc_format("it has failed %zu tasks and finished none, unlike the other workers",
                             job_worker->held.results.count);
    job_worker_quarantine(coordinator, job, job_worker, why, false);
    free(why);
    judge_all(coordinator, job, job_worker, retry_elsewhere);
}

static void review(struct coordinator *coordinator, struct job *job, struct job_worker *job_worker)
{
    if (!may_wait(coordinator, job, job_worker)) {
        probation_end(coordinator, job, job_worker);
        return;
    }
    const struct evidence others = gather_evidence(job, job_worker);
    const bool several = job_worker->held.results.count >= PROBATION_SEVERAL;
    /* A graph's next tasks may wait for this very verdict, and so cannot inform it. */
    const bool all_lent =
        job_is_all_lent(job) ||
        (job->spec->graph && !task_queue_has_tasks(&job->queue) && !job->queue.loading);
    const bool idle = !job_worker->borrowed && (all_lent || job_worker_is_doubted(job_worker));
    const bool clear = idle && (!several || others.successes >= PROBATION_SEVERAL ||
                                (all_lent && !others.borrowed));
    if (!clear && !outbox_is_due(coordinator->outbox, job_worker->held.until_ms))
        return;
    /* A task that has outlasted all of these failures is evidence too. */
    if (several && !job_worker->borrowed && (others.successes || others.borrowed))
        blame_host(coordinator, job, job_worker);
    else
        probation_end(coordinator, job, job_worker);
}

void probation_advance(struct coordinator *coordinator, struct job *job)
{
    for (size_t i = job->probation.job_workers.count; i-- > 0;)
        review(coordinator, job, deque_at(&job->probation.job_workers, i));
}

bool probation_holds(const struct job *job, uint64_t node, const Wire__Result *result)
{
    const struct job_worker *job_worker =
        job->probation.job_workers.count ? map_get(&job->job_workers, node) : NULL;
    return job_worker && held_result_is_listed(&job_worker->held.results, result->lease);
}

size_t probation_check(const struct job *job)
{
    size_t cursor = 0, holding = 0;
    for (const struct job_worker *job_worker; (job_worker = map_next(&job->job_workers, &cursor));)
        holding += job_worker->held.results.count > 0;
    assert(holding == job->probation.job_workers.count);
    return job->job_workers.count;
}

void probation_free(struct probation *probation)
{
    deque_free(&probation->job_workers, NULL);
}
