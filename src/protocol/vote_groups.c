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

void vote_groups_differ(struct vote_groups *vote_groups)
{
    struct vote *vote = deque_at(&vote_groups->votes, vote_groups->sorted);
    vote->vote_group++;
    vote_groups->part = 0;
}

bool vote_groups_sort(struct vote_groups *vote_groups, bool lenient, Wire__Output pair[2])
{
    while (vote_groups->sorted < vote_groups->votes.count) {
        const struct vote *vote = deque_at(&vote_groups->votes, vote_groups->sorted);
        const struct vote *founder = deque_at(&vote_groups->votes, vote->vote_group);
        if (founder == vote || vote_groups->part > vote->result->n_files) {
            vote_groups->sorted++;
            vote_groups->part = 0;
            continue;
        }
        if (founder->vote_group != vote->vote_group || !same_shape(founder->result, vote->result)) {
            vote_groups_differ(vote_groups);
            continue;
        }
        pair[0] = part_of(founder->result, vote_groups->part);
        pair[1] = part_of(vote->result, vote_groups->part);
        if (same_part(&pair[0], &pair[1]))
            vote_groups->part++;
        else if (lenient)
            return false;
        else
            vote_groups_differ(vote_groups);
    }
    return true;
}

size_t vote_groups_join(struct vote_groups *vote_groups, struct vote *vote)
{
    Wire__Output pair[2];
    deque_push_back(&vote_groups->votes, vote);
    vote_groups_sort(vote_groups, false, pair);
    size_t size = 0;
    for (size_t i = 0; i < vote_groups->votes.count; i++)
        size +=
            ((const struct vote *)deque_at(&vote_groups->votes, i))->vote_group == vote->vote_group;
    return size;
}
