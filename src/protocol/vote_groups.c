#include "protocol/vote_groups.h"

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

void factions_differ(struct factions *factions)
{
    struct vote *vote = deque_at(&factions->votes, factions->sorted);
    vote->faction++;
    factions->part = 0;
}

bool factions_sort(struct factions *factions, bool lenient, Wire__Output pair[2])
{
    while (factions->sorted < factions->votes.count) {
        const struct vote *vote = deque_at(&factions->votes, factions->sorted);
        const struct vote *founder = deque_at(&factions->votes, vote->faction);
        if (founder == vote || factions->part > vote->result->n_files) {
            factions->sorted++;
            factions->part = 0;
            continue;
        }
        if (founder->faction != vote->faction || !same_shape(founder->result, vote->result)) {
            factions_differ(factions);
            continue;
        }
        pair[0] = part_of(founder->result, factions->part);
        pair[1] = part_of(vote->result, factions->part);
        if (same_part(&pair[0], &pair[1]))
            factions->part++;
        else if (lenient)
            return false;
        else
            factions_differ(factions);
    }
    return true;
}

size_t faction_join(struct factions *factions, struct vote *vote)
{
    Wire__Output pair[2];
    deque_push_back(&factions->votes, vote);
    factions_sort(factions, false, pair);
    size_t size = 0;
    for (size_t i = 0; i < factions->votes.count; i++)
        size += ((const struct vote *)deque_at(&factions->votes, i))->faction == vote->faction;
    return size;
}
