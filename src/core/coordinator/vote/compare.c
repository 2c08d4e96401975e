#include "core/coordinator/vote/compare.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/vote/ballot.h"

bool compare_votes(struct coordinator *coordinator, struct job *job, struct ballot *ballot)
{
    Wire__Output pair[2];
    if (vote_groups_sort(&ballot->vote_groups, job->spec->compare[0] && job->spec->agree > 1, pair))
        return true;
    if (job->compare.task)
        return false;
    job->compare.task = ballot->task->id;
    const struct vote *vote = deque_at(&ballot->vote_groups.votes, ballot->vote_groups.sorted);
    const char *name = ballot->vote_groups.part
                           ? vote->result->files[ballot->vote_groups.part - 1]->name
                           : "stdout";
    outbox_emit(coordinator->outbox,
                &(struct effect){EFFECT_COMPARE, .compare = {.job = job->id,
                                                             .spec = job->spec,
                                                             .pair = {&pair[0], &pair[1]},
                                                             .name = name}});
    return false;
}

void compare_answered(struct coordinator *coordinator, uint64_t id, bool same, const char *trouble)
{
    struct job *job = coordinator_job(coordinator, id);
    struct ballot *ballot = job ? ballot_of(job, job->compare.task) : NULL;
    if (job)
        job->compare.task = 0;
    if (!ballot || ballot->trouble)
        return;
    if (trouble)
        ballot_fail(ballot, WIRE__RESULT__CAUSE__OTHER,
                    alloc_format("--compare failed: %s", trouble));
    else
        ballot_compared(ballot, same);
}
