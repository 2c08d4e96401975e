#include "core/coordinator/probation.h"

#include "core/coordinator/held_result.h"
#include "core/coordinator/loan.h"
#include "wire/ending.h"

#include <stdlib.h>

/* A worker with several failures, and no more than this many successes for each, fails too. */
enum { SUCCESSES_FOR_A_FAILURE = 4 };

/* What the job's other workers have shown. */
struct evidence {
    bool failing;
    uint64_t successes;
    size_t borrowed;
};

static struct evidence gather_evidence(const struct job *job, const struct share *except)
{
    struct evidence evidence = {0};
    size_t cursor = 0;
    for (const struct share *share; (share = map_next(&job->shares, &cursor));) {
        if (share == except || share->quarantine)
            continue;
        evidence.failing |= share->failures >= PROBATION_SEVERAL &&
                            share->failures * SUCCESSES_FOR_A_FAILURE >= share->successes;
        evidence.successes += share->successes;
        evidence.borrowed += share->borrowed;
    }
    return evidence;
}

/* --halt promises to act on the first failure. */
static bool may_wait(const struct batch *batch, const struct job *job, const struct share *share)
{
    const Wire__Halt *halt = job->spec->halt;
    return !share->successes && job->cause == WIRE__ENDED__CAUSE__COMPLETE &&
           (!ending_may_halt(halt) || halt->why == WIRE__HALT__WHY__SUCCESS) &&
           share_has_alternative(batch, job, NULL, share->member) &&
           !gather_evidence(job, share).failing;
}

bool probation_hold(struct batch *batch, struct job *job, struct share *share, Wire__Task *task,
                    const Wire__Result *result)
{
    const uint64_t runtime_ms = result->runtime_us / 1000;
    if (runtime_ms > PROBATION_QUICK_MS || task->n_failed_on || !may_wait(batch, job, share))
        return false;
    if (!share->held.count)
        deque_push_back(&job->on_probation, share);
    held_result_add(batch, &share->held, task, result);
    share->held_until_ms = batch->outbox->now_ms + PROBATION_WAIT_MS + 2 * runtime_ms;
    return true;
}

static void judge_all(struct batch *batch, struct job *job, struct share *share,
                      void (*verdict)(struct batch *, struct job *, struct share *, Wire__Task *,
                                      Wire__Result *))
{
    for (size_t i = 0; i < share->held.count; i++) {
        struct held_result *held = deque_at(&share->held, i);
        verdict(batch, job, share, held_result_take_task(held), held->result);
    }
    held_result_release_all(batch, &share->held);
    deque_remove(&job->on_probation, share);
    member_vacate(batch, share->member);
}

void probation_end(struct batch *batch, struct job *job, struct share *share)
{
    if (share->held.count)
        judge_all(batch, job, share, verdict_believe);
}

static void convict(struct batch *batch, struct job *job, struct share *share)
{
    char *why = alloc_format("it has failed %zu tasks and finished none, unlike the other workers",
                             share->held.count);
    share->broken = false;
    share_quarantine(batch, job, share, why);
    free(why);
    judge_all(batch, job, share, verdict_repeat);
}

static void review(struct batch *batch, struct job *job, struct share *share)
{
    if (!may_wait(batch, job, share)) {
        probation_end(batch, job, share);
        return;
    }
    const struct evidence others = gather_evidence(job, share);
    const bool several = share->held.count >= PROBATION_SEVERAL;
    const bool all_lent = job_is_all_lent(job);
    const bool idle = !share->borrowed && (all_lent || share_is_doubted(share));
    const bool clear = idle && (!several || others.successes >= PROBATION_SEVERAL ||
                                (all_lent && !others.borrowed));
    if (!clear && !outbox_is_due(batch->outbox, share->held_until_ms))
        return;
    /* A task that has outlasted all of these failures is evidence too. */
    if (several && !share->borrowed && (others.successes || others.borrowed))
        convict(batch, job, share);
    else
        probation_end(batch, job, share);
}

void probation_advance(struct batch *batch, struct job *job)
{
    for (size_t i = job->on_probation.count; i-- > 0;)
        review(batch, job, deque_at(&job->on_probation, i));
}
