/* An answer is an exit status and parts: the standard output, and each returned file. */
#include "core/batch/faction.h"

#include "wire/proto.h"

#include <string.h>

static Wire__Output part_of(const Wire__Result *result, size_t part)
{
    Wire__Output output = WIRE__OUTPUT__INIT;
    if (part > 0)
        output.blob = result->files[part - 1]->blob;
    return part == 0 && result->out ? *result->out : output;
}

/* Whether an output is inline or a blob depends only on its size. */
static bool same_part(const Wire__Output *first, const Wire__Output *second)
{
    if (first->blob && second->blob)
        return proto_same_bytes(first->blob->hash, second->blob->hash);
    return !first->blob && !second->blob && proto_same_bytes(first->data, second->data);
}

static bool same_shape(const Wire__Result *first, const Wire__Result *second)
{
    if (first->exit_code != second->exit_code || first->signal != second->signal ||
        first->n_files != second->n_files)
        return false;
    for (size_t i = 0; i < first->n_files; i++)
        if (first->files[i]->kind != second->files[i]->kind ||
            strcmp(first->files[i]->name, second->files[i]->name) != 0)
            return false;
    return true;
}

static void try_next_faction(struct ballot *ballot)
{
    struct vote *vote = deque_at(&ballot->votes, ballot->sorted);
    vote->faction++;
    ballot->part = 0;
}

/* A vote joins the first faction whose founder it matches, or founds one. If lenient, it stops at
 * a pair of parts that differ, and is false. */
static bool sort(struct ballot *ballot, bool lenient, Wire__Output pair[2])
{
    while (ballot->sorted < ballot->votes.count) {
        const struct vote *vote = deque_at(&ballot->votes, ballot->sorted);
        const struct vote *founder = deque_at(&ballot->votes, vote->faction);
        if (founder == vote || ballot->part > vote->result->n_files) {
            ballot->sorted++;
            ballot->part = 0;
            continue;
        }
        if (founder->faction != vote->faction || !same_shape(founder->result, vote->result)) {
            try_next_faction(ballot);
            continue;
        }
        pair[0] = part_of(founder->result, ballot->part);
        pair[1] = part_of(vote->result, ballot->part);
        if (same_part(&pair[0], &pair[1]))
            ballot->part++;
        else if (lenient)
            return false;
        else
            try_next_faction(ballot);
    }
    return true;
}

bool faction_sort(struct batch *batch, struct job *job, struct ballot *ballot)
{
    Wire__Output pair[2];
    if (sort(ballot, job->spec->compare[0] && job->spec->agree > 1, pair))
        return true;
    if (job->comparing)
        return false;
    job->comparing = ballot->task->id;
    const struct vote *vote = deque_at(&ballot->votes, ballot->sorted);
    const char *name = ballot->part ? vote->result->files[ballot->part - 1]->name : "stdout";
    outbox_emit(batch->outbox, &(struct effect){EFFECT_COMPARE, .job = job->id, .spec = job->spec,
                                                .pair = {&pair[0], &pair[1]}, .text = name});
    return false;
}

size_t faction_join(struct ballot *ballot, struct vote *vote)
{
    Wire__Output pair[2];
    deque_push_back(&ballot->votes, vote);
    sort(ballot, false, pair);
    size_t size = 0;
    for (size_t i = 0; i < ballot->votes.count; i++)
        size += ((const struct vote *)deque_at(&ballot->votes, i))->faction == vote->faction;
    return size;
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
        ballot->part++;
    else
        try_next_faction(ballot);
}
