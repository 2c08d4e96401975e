#include "core/broadcast/broadcast.h"

#include "base/hash.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

/* So that the findings fit in a frame, with every member's name. */
enum { MAX_OUTPUT_BYTES = 4 << 20, MAX_BYTES = 8 << 20 };

/* The group that says the same as an answer with no nodes. NULL if there is no room for a new one.
 */
static Wire__Answer *group_for(struct heard *heard, const Wire__Answer *bare, size_t max_bytes)
{
    struct buffer bytes = {0};
    proto_pack(bare, &bytes);
    const uint64_t hash = hash_add(HASH_START, bytes.data, bytes.size);
    const size_t size = bytes.size;
    buffer_free(&bytes);
    Wire__Answer *group = map_get(&heard->by_hash, hash);
    if (group && group->status == bare->status && proto_same_bytes(group->out, bare->out) &&
        proto_same_bytes(group->err, bare->err) && strcmp(group->trouble, bare->trouble) == 0)
        return group;
    if (heard->bytes + size > max_bytes)
        return NULL;
    heard->bytes += size;
    group = proto_copy(bare);
    deque_push_back(&heard->answers, group);
    map_put(&heard->by_hash, hash, group);
    return group;
}

void heard_add_answer(struct heard *heard, const Wire__Answer *answer)
{
    const size_t size = answer->n_nodes * sizeof *answer->nodes;
    if (!size || heard->bytes + size > MAX_BYTES)
        return;
    Wire__Answer bare = *answer, mute = WIRE__ANSWER__INIT;
    bare.n_nodes = bare.n_names = 0;
    mute.status = answer->status;
    mute.trouble = proto_borrow("output dropped, since the different outputs pass 4 MiB");
    Wire__Answer *group = group_for(heard, &bare, MAX_OUTPUT_BYTES);
    if (!group && !(group = group_for(heard, &mute, MAX_BYTES)))
        return;
    group->nodes =
        alloc_resize(group->nodes, group->n_nodes + answer->n_nodes, sizeof *group->nodes);
    memcpy(group->nodes + group->n_nodes, answer->nodes, size);
    group->n_nodes += answer->n_nodes;
    heard->bytes += size;
}

void heard_add_standing(struct heard *heard, const Wire__Standing *standing)
{
    Wire__Standing bare = *standing;
    bare.name = proto_borrow("");
    heard->bytes += wire__standing__get_packed_size(&bare) + 2;
    if (heard->bytes <= MAX_BYTES)
        deque_push_back(&heard->standings, proto_copy(&bare));
}

Wire__Ripple *heard_as_ripple(struct heard *heard)
{
    Wire__Ripple *ripple = proto_new(&wire__ripple__descriptor);
    ripple->answers = alloc_zeroed(heard->answers.count + 1, sizeof(Wire__Answer *));
    ripple->standings = alloc_zeroed(heard->standings.count + 1, sizeof(Wire__Standing *));
    while (heard->answers.count)
        ripple->answers[ripple->n_answers++] = deque_pop_front(&heard->answers);
    while (heard->standings.count)
        ripple->standings[ripple->n_standings++] = deque_pop_front(&heard->standings);
    deque_free(&heard->answers, NULL);
    deque_free(&heard->standings, NULL);
    map_free(&heard->by_hash, NULL);
    return ripple;
}

/* Each name is taken once. A node that has a link but has not joined yet has none, and is left out.
 */
static void name_nodes(Wire__Answer *answer, struct map *names)
{
    answer->names = alloc_zeroed(answer->n_nodes, sizeof(char *));
    for (size_t i = 0; i < answer->n_nodes; i++) {
        const char *name = map_take(names, answer->nodes[i]);
        if (name)
            answer->names[answer->n_names++] = alloc_string(name);
    }
    answer->n_nodes = 0;
}

Wire__Findings *heard_as_findings(struct heard *heard, const struct batch *batch)
{
    struct map names = {0};
    for (size_t i = 0; i < batch->members.count; i++) {
        const struct member *member = deque_at(&batch->members, i);
        map_put(&names, member->node, member->hello->name);
    }
    Wire__Ripple *ripple = heard_as_ripple(heard);
    Wire__Findings *findings = proto_new(&wire__findings__descriptor);
    findings->answers = alloc_zeroed(ripple->n_answers + 1, sizeof(Wire__Answer *));
    for (size_t i = 0; i < ripple->n_answers; i++) {
        name_nodes(ripple->answers[i], &names);
        if (ripple->answers[i]->n_names)
            findings->answers[findings->n_answers++] = proto_copy(ripple->answers[i]);
    }
    findings->standings = alloc_zeroed(ripple->n_standings + 1, sizeof(Wire__Standing *));
    for (size_t i = 0; i < ripple->n_standings; i++) {
        Wire__Standing standing = *ripple->standings[i];
        const char *name = map_take(&names, standing.node);
        standing.name = proto_borrow(name ? name : "(joining)");
        findings->standings[findings->n_standings++] = proto_copy(&standing);
    }
    findings->silent = alloc_zeroed(names.count + 1, sizeof(char *));
    for (size_t i = 0; i < batch->members.count; i++) {
        const struct member *member = deque_at(&batch->members, i);
        if (map_get(&names, member->node))
            findings->silent[findings->n_silent++] = alloc_string(member->hello->name);
    }
    map_free(&names, NULL);
    proto_free(ripple);
    return findings;
}
