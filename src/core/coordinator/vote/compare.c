/* Has --compare judge the pairs of answers that differ. */
#include "core/coordinator/vote/ballot.h"

bool faction_sort(struct batch *batch, struct job *job, struct ballot *ballot)
{
    Wire__Output pair[2];
    if (factions_sort(&ballot->factions, job->spec->compare[0] && job->spec->agree > 1, pair))
        return true;
    if (job->comparing)
        return false;
    job->comparing = ballot->task->id;
    const struct vote *vote = deque_at(&ballot->factions.votes, ballot->factions.sorted);
    const char *name =
        ballot->factions.part ? vote->result->files[ballot->factions.part - 1]->name : "stdout";
    outbox_emit(batch->outbox, &(struct effect){EFFECT_COMPARE, .job = job->id, .spec = job->spec,
                                                .pair = {&pair[0], &pair[1]}, .text = name});
    return false;
}

void faction_compared(struct batch *batch, uint64_t id, bool same, const char *trouble)
{
    struct job *job = batch_job(batch, id);
    struct ballot *ballot = job ? ballot_of(job, job->comparing) : NULL;
    if (job)
        job->comparing = 0;
    if (!ballot || ballot->trouble)
        return;
    if (trouble)
        ballot->trouble = alloc_format("--compare failed: %s", trouble);
    else if (same)
        ballot->factions.part++;
    else
        factions_differ(&ballot->factions);
}
