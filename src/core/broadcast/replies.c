#include "core/broadcast/replies.h"

#include "base/hash.h"
#include "core/broadcast/broadcast.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

/* So that the findings fit in a frame, with every member's name. */
enum { MAX_OUTPUT_BYTES = 4 << 20, MAX_BYTES = 8 << 20 };

/* The group that says the same as an answer with no nodes. NULL if there is no room for a new one.
 */
static Wire__Answer *group_for(struct replies *replies, const Wire__Answer *bare, size_t max_bytes)
{
    struct buffer bytes = {0};
    proto_pack(bare, &bytes);
    const uint64_t hash = hash_add(HASH_START, bytes.data, bytes.size);
    const size_t size = bytes.size;
    buffer_free(&bytes);
    Wire__Answer *group = map_get(&replies->by_hash, hash);
    if (group && group->status == bare->status && proto_same_bytes(group->out, bare->out) &&
        proto_same_bytes(group->err, bare->err) && strcmp(group->trouble, bare->trouble) == 0)
        return group;
    if (replies->bytes + size > max_bytes)
        return NULL;
    replies->bytes += size;
    group = proto_copy(bare);
    deque_push_back(&replies->answers, group);
    map_put(&replies->by_hash, hash, group);
    return group;
}

void replies_add_answer(struct replies *replies, const Wire__Answer *answer)
{
    const size_t size = answer->n_nodes * sizeof *answer->nodes;
    if (!size || replies->bytes + size > MAX_BYTES)
        return;
    Wire__Answer bare = *answer, mute = WIRE__ANSWER__INIT;
    bare.n_nodes = bare.n_names = 0;
    mute.status = answer->status;
    mute.trouble = proto_borrow("output dropped, since the different outputs pass 4 MiB");
    Wire__Answer *group = group_for(replies, &bare, MAX_OUTPUT_BYTES);
    if (!group && !(group = group_for(replies, &mute, MAX_BYTES)))
        return;
    group->nodes =
        alloc_resize(group->nodes, group->n_nodes + answer->n_nodes, sizeof *group->nodes);
    memcpy(group->nodes + group->n_nodes, answer->nodes, size);
    group->n_nodes += answer->n_nodes;
    replies->bytes += size;
}

void replies_add_standing(struct replies *replies, const Wire__Standing *standing)
{
    Wire__Standing bare = *standing;
    bare.name = proto_borrow("");
    replies->bytes += wire__standing__get_packed_size(&bare) + 2;
    if (replies->bytes <= MAX_BYTES)
        deque_push_back(&replies->standings, proto_copy(&bare));
}

Wire__BroadcastStep *replies_as_step(struct replies *replies)
{
    Wire__BroadcastStep *broadcast_step = proto_new(&wire__broadcast_step__descriptor);
    broadcast_step->answers = alloc_zeroed(replies->answers.count + 1, sizeof(Wire__Answer *));
    broadcast_step->standings =
        alloc_zeroed(replies->standings.count + 1, sizeof(Wire__Standing *));
    while (replies->answers.count)
        broadcast_step->answers[broadcast_step->n_answers++] = deque_pop_front(&replies->answers);
    while (replies->standings.count)
        broadcast_step->standings[broadcast_step->n_standings++] =
            deque_pop_front(&replies->standings);
    deque_free(&replies->answers, NULL);
    deque_free(&replies->standings, NULL);
    map_free(&replies->by_hash, NULL);
    return broadcast_step;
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

Wire__Findings *replies_as_findings(struct replies *replies, const struct coordinator *coordinator)
{
    struct map names = {0};
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        map_put(&names, member->node, member->hello->name);
    }
    Wire__BroadcastStep *broadcast_step = replies_as_step(replies);
    Wire__Findings *findings = proto_new(&wire__findings__descriptor);
    findings->answers = alloc_zeroed(broadcast_step->n_answers + 1, sizeof(Wire__Answer *));
    for (size_t i = 0; i < broadcast_step->n_answers; i++) {
        name_nodes(broadcast_step->answers[i], &names);
        if (broadcast_step->answers[i]->n_names)
            findings->answers[findings->n_answers++] = proto_copy(broadcast_step->answers[i]);
    }
    findings->standings = alloc_zeroed(broadcast_step->n_standings + 1, sizeof(Wire__Standing *));
    for (size_t i = 0; i < broadcast_step->n_standings; i++) {
        Wire__Standing standing = *broadcast_step->standings[i];
        const char *name = map_take(&names, standing.node);
        standing.name = proto_borrow(name ? name : "(joining)");
        findings->standings[findings->n_standings++] = proto_copy(&standing);
    }
    /* The leader and its worker are one node, for which either may answer. */
    const struct member *own_worker = member_find_own_worker(coordinator);
    if (own_worker && !map_take(&names, COORDINATOR_NODE))
        map_take(&names, own_worker->node);
    findings->silent = alloc_zeroed(names.count + 1, sizeof(char *));
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        if (map_get(&names, member->node))
            findings->silent[findings->n_silent++] = alloc_string(member->hello->name);
    }
    map_free(&names, NULL);
    proto_free(broadcast_step);
    return findings;
}
