/* Keeps track of the other coordinators, and changes the members one at a time. A newcomer is
 * added, then catches up, and only then votes, so it never makes a majority wait for its copy. */
#include "replica/replica_state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    TOUCH_MS = 2 * REPLICA_ELECTION_MS,
    CAUGHT_UP_ENTRIES = 16, /* libraft itself waits for the rest */
    FAREWELL_TICKS = 5,     /* in which a revoked leader answers whoever revoked it */
};

struct replica_peer *replica_members_peer(struct replica *replica, uint64_t id)
{
    struct replica_peer *peer = map_get(&replica->peers, id);
    if (!peer) {
        peer = alloc_zeroed(1, sizeof *peer);
        peer->id = id;
        map_put(&replica->peers, id, peer);
    }
    return peer;
}

static bool is_recent(const struct replica *replica, uint64_t at_ms)
{
    return at_ms && replica_now_ms(replica) < at_ms + TOUCH_MS;
}

bool replica_member_at(const struct replica *replica, size_t index, struct replica_member *member)
{
    if (index >= replica->raft.configuration.n)
        return false;
    const struct raft_server *server = &replica->raft.configuration.servers[index];
    const struct replica_peer *peer = map_get(&replica->peers, server->id);
    const bool is_self = server->id == replica->self.id;
    *member = (struct replica_member){
        .id = server->id,
        .description = is_self                     ? replica->options.description
                       : peer && peer->description ? peer->description
                                                   : server->address,
        .version = is_self                 ? MUSTER_VERSION
                   : peer && peer->version ? peer->version
                                           : "",
        .votes = server->role == RAFT_VOTER,
        .in_touch = is_self || (peer && is_recent(replica, peer->confirmed_ms)),
        .is_full =
            is_self ? replica_lacks_room(replica) : peer && is_recent(replica, peer->full_ms)};
    return true;
}

/* Whether some voter is full, and if so, whether a majority that is in touch has room. */
static enum { ALL_HAVE_ROOM, MAJORITY_HAS_ROOM, NO_ROOM } survey_room(const struct replica *replica)
{
    size_t voters = 0, full = 0, usable = 0;
    struct replica_member member;
    for (size_t i = 0; replica_member_at(replica, i, &member); i++) {
        voters += member.votes;
        full += member.votes && member.is_full;
        usable += member.votes && member.in_touch && !member.is_full;
    }
    return !full ? ALL_HAVE_ROOM : usable > voters / 2 ? MAJORITY_HAS_ROOM : NO_ROOM;
}

bool replica_pool_is_full(const struct replica *replica)
{
    return replica->first_commit && (replica->is_full || survey_room(replica) == NO_ROOM);
}

/* Whether a majority of the others is in touch. */
static bool can_spare(const struct replica_member *members, size_t count, uint64_t id)
{
    size_t voters = 0, present = 0;
    for (size_t i = 0; i < count; i++) {
        voters += members[i].id != id && members[i].votes;
        present += members[i].id != id && members[i].votes && members[i].in_touch;
    }
    return present > voters / 2;
}

/* Removing an absent one never costs the majority, and may be what lets a revoked one go. */
bool replica_may_revoke(const struct replica_member *members, size_t count, uint64_t id)
{
    bool is_absent = true, has_other = false;
    for (size_t i = 0; i < count; i++) {
        is_absent &= members[i].id != id || !members[i].in_touch;
        has_other |= members[i].id != id && members[i].votes && members[i].in_touch;
    }
    return (is_absent && has_other) || can_spare(members, count, id);
}

uint64_t replica_lease_ms(const struct replica *replica)
{
    if (!replica_leads(replica))
        return 0;
    /* The latest time at or after which a majority has heard this leader. */
    uint64_t times[REPLICA_MAX_MEMBERS], latest_ms = 0;
    size_t voters = 0;
    struct replica_member member;
    for (size_t i = 0; i < COUNT_OF(times) && replica_member_at(replica, i, &member); i++) {
        const struct replica_peer *peer = map_get(&replica->peers, member.id);
        if (member.votes)
            times[voters++] = member.id == replica->self.id ? UINT64_MAX - REPLICA_LEASE_MS
                              : peer                        ? peer->confirmed_ms
                                                            : 0;
    }
    for (size_t i = 0; i < voters; i++) {
        size_t since = 0;
        for (size_t j = 0; j < voters; j++)
            since += times[j] >= times[i];
        if (since > voters / 2)
            latest_ms = MAX(latest_ms, times[i]);
    }
    return latest_ms ? latest_ms + REPLICA_LEASE_MS : 0;
}

bool replica_members_lag(const struct replica *replica, uint64_t index)
{
    struct replica_member member;
    for (size_t i = 0; replica_member_at(replica, i, &member); i++) {
        const struct replica_peer *peer = map_get(&replica->peers, member.id);
        if (peer && member.in_touch && peer->stored < index)
            return true;
    }
    return false;
}

void replica_set_roll(struct replica *replica, const uint64_t *ids, size_t count)
{
    replica->roll = alloc_resize(replica->roll, count + 1, sizeof *ids);
    memcpy(replica->roll, ids, count * sizeof *ids);
    replica->roll_count = count;
}

static bool is_enrolled(const struct replica *replica, uint64_t id)
{
    for (size_t i = 0; i < replica->roll_count; i++)
        if (replica->roll[i] == id)
            return true;
    return false;
}

static bool is_member(const struct replica *replica, uint64_t id)
{
    struct replica_member member;
    for (size_t i = 0; replica_member_at(replica, i, &member); i++)
        if (member.id == id)
            return true;
    return false;
}

static bool is_promoting(const struct replica *replica)
{
    struct replica_member member;
    for (size_t i = 0; replica_member_at(replica, i, &member); i++)
        if (member.id == replica->promotee && !member.votes)
            return replica_now_ms(replica) < replica->promotion_ends_ms;
    return false;
}

/* Whether it surely leads, and what it knows of the members is committed. */
static bool may_decide(const struct replica *replica)
{
    return replica->roll && replica->last_change <= raft_last_applied(replica_raft(replica)) &&
           !is_promoting(replica) && replica_now_ms(replica) < replica_lease_ms(replica);
}

void replica_members_hear_knock(struct replica *replica, const Wire__ReplicaMessage *knock)
{
    struct replica_peer *peer = replica_members_peer(replica, knock->from);
    free(peer->description);
    free(peer->version);
    peer->description = alloc_string(knock->description);
    peer->version = alloc_string(knock->version);
    peer->knocked_ms = replica_now_ms(replica);
    if (may_decide(replica) && !is_member(replica, peer->id) && !is_enrolled(replica, peer->id)) {
        Wire__ReplicaMessage dismissal = WIRE__REPLICA_MESSAGE__INIT;
        dismissal.body_case = WIRE__REPLICA_MESSAGE__BODY_DISMISSED;
        dismissal.dismissed = true;
        replica_send(replica, peer->id, &dismissal);
    }
}

static bool is_better_heir(const struct replica_peer *peer, const struct replica_peer *other)
{
    if (!peer->full_ms != !other->full_ms)
        return !peer->full_ms;
    return peer->stored > other->stored ||
           (peer->stored == other->stored && peer->confirmed_ms > other->confirmed_ms);
}

bool replica_hand_over(struct replica *replica)
{
    const struct replica_peer *heir = NULL;
    struct replica_member member;
    for (size_t i = 0; replica_member_at(replica, i, &member); i++) {
        const struct replica_peer *peer = map_get(&replica->peers, member.id);
        if (peer && member.votes && member.in_touch &&
            (!replica->roll || is_enrolled(replica, member.id)) &&
            (!heir || is_better_heir(peer, heir)))
            heir = peer;
    }
    if (heir && replica_leads(replica)) {
        replica->handed_over_ms = replica_now_ms(replica);
        if (raft_transfer(&replica->raft, &replica->transfer, heir->id, NULL))
            replica->must_reload = true;
        replica_settle(replica);
    }
    return replica->handed_over_ms;
}

/* Returns libraft's status, or RAFT_NOTFOUND if there is nothing to do. The next tick looks again.
 */
static int change_one(struct replica *replica)
{
    struct raft *raft = &replica->raft;
    struct raft_change *change = &replica->change;
    struct replica_member members[REPLICA_MAX_MEMBERS];
    size_t count = 0;
    while (count < COUNT_OF(members) && replica_member_at(replica, count, &members[count]))
        count++;
    for (size_t i = 0; i < count; i++) {
        const uint64_t id = members[i].id;
        const struct replica_peer *peer = map_get(&replica->peers, id);
        if (!is_enrolled(replica, id)) {
            if (id != replica->self.id && can_spare(members, count, id))
                return raft_remove(raft, change, id, NULL);
        } else if (raft->configuration.servers[i].role == RAFT_SPARE) {
            return raft_assign(raft, change, id, RAFT_STANDBY, NULL);
        } else if (!members[i].votes && members[i].in_touch && peer && peer->stored &&
                   peer->stored + CAUGHT_UP_ENTRIES >= raft_last_index(raft)) {
            replica->promotee = id;
            replica->promotion_ends_ms =
                replica_now_ms(replica) +
                (REPLICA_PROMOTION_ROUNDS + 1) * (uint64_t)REPLICA_PROMOTION_ROUND_MS;
            return raft_assign(raft, change, id, RAFT_VOTER, NULL);
        }
    }
    for (size_t i = 0; count < REPLICA_MAX_MEMBERS && i < replica->roll_count; i++) {
        const struct replica_peer *peer = map_get(&replica->peers, replica->roll[i]);
        if (peer && is_recent(replica, peer->knocked_ms) && !is_member(replica, peer->id) &&
            !raft_add(raft, change, peer->id, peer->description, NULL))
            return 0;
    }
    return RAFT_NOTFOUND;
}

void replica_members_steer(struct replica *replica)
{
    if (!may_decide(replica) ||
        (!is_enrolled(replica, replica->self.id) && ++replica->revoked_ticks > FAREWELL_TICKS &&
         replica_hand_over(replica)) ||
        (replica->is_full && survey_room(replica) == MAJORITY_HAS_ROOM &&
         replica_hand_over(replica)))
        return;
    change_one(replica);
}

static void peer_free(void *pointer)
{
    struct replica_peer *peer = pointer;
    free(peer->description);
    free(peer->version);
    free(peer);
}

void replica_members_free(struct replica *replica)
{
    map_free(&replica->peers, peer_free);
    free(replica->roll);
}
