/* Decides when libraft sees a message. Entries wait until their files are here, and a snapshot
 * until the ledger is. To libraft that is only a slow network, and so whoever has an entry has its
 * files. */
#include "replica/replica_state.h"

#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

/* The leader sends what is dropped again. */
enum { MAX_HELD_BYTES = 64 << 20 };
/* The first pause outlasts an election, so that standbys which all lack room elect one of
 * themselves. That drops the entry, and its result then waits at its worker. */
enum { FIRST_PAUSE_MS = 3 * REPLICA_ELECTION_MS, LONGEST_PAUSE_MS = 30000 };

static uint64_t last_index_of(const Wire__RaftMessage *append)
{
    return append->log_index + append->n_entries;
}

/* libraft 0.15 can take a change of members back only if it has not restarted since, and still has
 * the one before. So this drops the entries that libraft would, and has it read its log anew. */
static bool take_back_change(struct replica *replica, const Wire__RaftMessage *append)
{
    struct sql *log = replica->options.log;
    if (append->term < replica->self.term ||
        replica->last_change <= raft_last_applied(&replica->raft))
        return false;
    for (uint64_t index = append->log_index + 1;
         index <= MIN(last_index_of(append), replica->last_change); index++) {
        const uint64_t term = replica_log_term(log, index);
        if (term && term != append->entries[index - append->log_index - 1]->term) {
            if (append->term > replica->self.term)
                replica->io.set_term(&replica->io, append->term);
            replica_log_truncate(log, index);
            return replica->must_reload = true;
        }
    }
    return false;
}

/* libraft 0.15 rejects entries that follow one which a snapshot has replaced, and a leader that has
 * gone back that far then never comes forward again. What is committed is in every leader's log. */
static void skip_snapshot(const struct replica *replica, Wire__RaftMessage *append)
{
    if (append->log_index >= replica->snapshot_index)
        return;
    const size_t covered = MIN(append->n_entries, replica->snapshot_index - append->log_index);
    append->n_entries -= covered;
    if (covered)
        append->entries += covered;
    append->log_index = replica->snapshot_index;
    append->log_term = replica->snapshot_term;
}

static void deliver(struct replica *replica, uint64_t from, Wire__RaftMessage wire)
{
    if (wire.type == RPC_APPEND_ENTRIES)
        skip_snapshot(replica, &wire);
    /* libraft 0.15 would also apply later entries, which an earlier leader may have left. */
    wire.commit_index = MIN(wire.commit_index, last_index_of(&wire));
    struct raft_message message = {.server_id = from, .server_address = "peer"};
    if (!replica->ended && !(wire.type == RPC_APPEND_ENTRIES && take_back_change(replica, &wire)) &&
        raft_codec_decode(&wire, &message)) {
        replica->answering = &wire;
        replica->receive(&replica->io, &message);
        replica_io_complete(replica);
        replica->answering = NULL;
    }
    replica_settle(replica);
}

/* Appends the blobs of the commits that the ledger lacks. They last as long as the arena. */
static void list_blobs(const struct replica *replica, const Wire__RaftMessage *append,
                       struct arena *arena, struct buffer *blobs)
{
    for (size_t i = 0; i < append->n_entries; i++) {
        const Wire__RaftEntry *entry = append->entries[i];
        const Wire__Commit *commit =
            entry->type == RAFT_COMMAND && append->log_index + 1 + i > replica->applied
                ? proto_unpack_into(arena, &wire__commit__descriptor, entry->data.data,
                                    entry->data.len)
                : NULL;
        if (commit && commit->n_blobs)
            buffer_add(blobs, commit->blobs, commit->n_blobs * sizeof(Wire__Blob *));
    }
}

/* libraft 0.22 gives a change of members the index of the first entry that came with it, and then
 * never sees it committed. So each change begins a message. */
static void deliver_entries(struct replica *replica, uint64_t from, Wire__RaftMessage rest)
{
    while (rest.n_entries) {
        Wire__RaftMessage part = rest;
        part.n_entries = 1;
        while (part.n_entries < rest.n_entries && rest.entries[part.n_entries]->type != RAFT_CHANGE)
            part.n_entries++;
        deliver(replica, from, part);
        rest.log_index += part.n_entries;
        rest.log_term = rest.entries[part.n_entries - 1]->term;
        rest.entries += part.n_entries;
        rest.n_entries -= part.n_entries;
    }
}

static void release_held(struct replica *replica, size_t count)
{
    for (Wire__ReplicaMessage *oldest; count-- && (oldest = deque_pop_front(&replica->held));) {
        replica->held_bytes -= wire__replica_message__get_packed_size(oldest);
        deliver_entries(replica, oldest->from, *oldest->raft);
        proto_free(oldest);
    }
}

/* One fetch serves all that wait. */
static void fetch_for_held(struct replica *replica)
{
    struct arena arena = {0};
    struct buffer blobs = {0};
    uint64_t from = 0, index = 0;
    for (size_t i = 0; i < replica->held.count; i++) {
        const Wire__ReplicaMessage *each = deque_at(&replica->held, i);
        list_blobs(replica, each->raft, &arena, &blobs);
        from = each->from;
        index = MAX(index, last_index_of(each->raft));
    }
    if (blobs.size && !replica->ended) {
        replica->fetching = replica->held.count;
        replica->options.hooks.fetch(replica->options.hooks.context, from,
                                     (Wire__Blob **)(void *)blobs.data,
                                     blobs.size / sizeof(Wire__Blob *), index);
    } else {
        release_held(replica, replica->held.count);
    }
    buffer_free(&blobs);
    arena_free(&arena);
}

void replica_receive_drop_held(struct replica *replica)
{
    if (replica->fetching && !replica->ended)
        replica->options.hooks.fetch(replica->options.hooks.context, 0, NULL, 0, 0);
    deque_free(&replica->held, proto_free);
    replica->held_bytes = replica->fetching = 0;
}

void replica_fetched(struct replica *replica, bool succeeded)
{
    const size_t count = replica->fetching;
    replica->fetching = 0;
    if (succeeded)
        release_held(replica, count);
    else
        replica_receive_drop_held(replica);
    fetch_for_held(replica);
}

void replica_cannot_store(struct replica *replica)
{
    const uint64_t now_ms = replica_now_ms(replica);
    const bool is_again =
        replica->unstored.retry_ms && now_ms < replica->unstored.retry_ms + LONGEST_PAUSE_MS;
    replica->fetching = 0;
    replica_receive_drop_held(replica);
    replica->unstored.pause_ms =
        is_again ? MIN(2 * replica->unstored.pause_ms, LONGEST_PAUSE_MS) : FIRST_PAUSE_MS;
    replica->unstored.retry_ms = now_ms + replica->unstored.pause_ms;
}

/* A standby keeps its reserve for a leader that takes no new work, and so may yet remove jobs. To
 * libraft, the message is lost. */
static bool ignores_leader(struct replica *replica, const Wire__ReplicaMessage *message)
{
    const Wire__RaftMessage *raft = message->raft;
    if ((raft->type != RPC_APPEND_ENTRIES && !raft->snapshot) || raft->term < replica->self.term ||
        replica->first_commit)
        return false;
    if (raft->term > replica->unstored.term)
        replica->unstored.retry_ms = 0;
    replica->unstored.term = MAX(replica->unstored.term, raft->term);
    const bool ignores = replica_now_ms(replica) < replica->unstored.retry_ms ||
                         (replica->is_full && !message->full);
    replica->ignored_leader = ignores ? message->from : 0;
    return ignores;
}

static bool is_held(const struct replica *replica, const Wire__RaftMessage *append)
{
    for (size_t i = replica->held.count; i-- > 0;) {
        const Wire__RaftMessage *held = ((Wire__ReplicaMessage *)deque_at(&replica->held, i))->raft;
        if (held->log_index <= append->log_index && last_index_of(held) >= last_index_of(append))
            return true;
    }
    return false;
}

static void hold(struct replica *replica, const Wire__ReplicaMessage *message)
{
    if (!message->raft->n_entries || replica->held_bytes > MAX_HELD_BYTES ||
        is_held(replica, message->raft))
        return;
    deque_push_back(&replica->held, proto_copy(message));
    replica->held_bytes += wire__replica_message__get_packed_size(message);
    if (!replica->fetching)
        fetch_for_held(replica);
}

static void receive_entries(struct replica *replica, const Wire__ReplicaMessage *message)
{
    const Wire__RaftMessage *append = message->raft;
    const Wire__ReplicaMessage *oldest = replica->held.count ? deque_at(&replica->held, 0) : NULL;
    if (oldest && oldest->raft->term < append->term) {
        replica_receive_drop_held(replica);
        oldest = NULL;
    }
    const bool is_stale = append->term < MAX(replica->self.term, oldest ? oldest->raft->term : 0);
    if (!is_stale)
        replica->heard_ms = replica_now_ms(replica);
    /* While a large file is on its way, the leader must still be heard and answered. A leader that
     * has been replaced must learn so before it fetches anything. */
    if (is_stale || oldest || !append->n_entries || replica->first_commit) {
        Wire__RaftMessage heartbeat = oldest && !is_stale ? *oldest->raft : *append;
        heartbeat.n_entries = 0;
        heartbeat.sent_ms = append->sent_ms;
        deliver(replica, message->from, heartbeat);
    }
    if (!is_stale && !replica->first_commit && !replica->ended)
        hold(replica, message);
}

static void receive_result(struct replica *replica, uint64_t from, Wire__RaftMessage result)
{
    struct replica_peer *peer = replica_members_peer(replica, from);
    if (result.sent_ms >= replica->started_ms && result.sent_ms <= replica_now_ms(replica))
        peer->confirmed_ms = MAX(peer->confirmed_ms, result.sent_ms);
    if (!result.rejected)
        peer->stored = MAX(peer->stored, result.log_index);
    /* libraft 0.22 aborts at an old rejection that takes it back behind what the peer has. */
    if (!result.rejected || MIN(result.rejected - 1, result.log_index) >= peer->stored)
        deliver(replica, from, result);
}

static void receive_raft(struct replica *replica, const Wire__ReplicaMessage *message)
{
    const Wire__RaftMessage *raft = message->raft;
    const uint64_t now_ms = replica_now_ms(replica);
    if (ignores_leader(replica, message))
        return;
    if (raft->type == RPC_APPEND_ENTRIES) {
        receive_entries(replica, message);
        return;
    }
    /* Before its restart it may have confirmed a lease, which libraft has forgotten. */
    if (raft->type == RPC_REQUEST_VOTE && !raft->disrupt_leader &&
        now_ms < replica->started_ms + REPLICA_ELECTION_MS)
        return;
    if (raft->type == RPC_REQUEST_VOTE && raft->pre_vote &&
        raft_state(&replica->raft) == RAFT_FOLLOWER &&
        raft->log_index > raft_last_index(&replica->raft)) {
        proto_free(replica->early_request);
        replica->early_request = proto_copy(message);
    }
    if (raft->snapshot && raft->snapshot->last_commit > replica->applied) {
        if (raft->term >= replica->self.term && !replica->first_commit)
            replica->options.hooks.copy(replica->options.hooks.context, message->from);
        return;
    }
    if (raft->type == RPC_APPEND_ENTRIES_RESULT && raft->term == replica->self.term &&
        replica->first_commit)
        receive_result(replica, message->from, *raft);
    else
        deliver(replica, message->from, *raft);
}

/* A standby turns a candidate down until it has itself given up on the leader. If its own log is
 * then too short to win, the other would wait a whole round more. So that request is heard again.
 */
void replica_receive_review(struct replica *replica)
{
    Wire__ReplicaMessage *request = replica->early_request;
    if (!request || raft_state(&replica->raft) != RAFT_CANDIDATE)
        return;
    replica->early_request = NULL;
    deliver(replica, request->from, *request->raft);
    proto_free(request);
}

static void accept_dismissal(struct replica *replica, const char *why)
{
    free(replica->self.dismissal);
    replica->self.dismissal = alloc_string(why);
    replica_log_write_self(replica->options.log, &replica->self);
    replica_end(replica, REPLICA_DISMISSED, why);
}

void replica_receive(struct replica *replica, const Wire__ReplicaMessage *message)
{
    if (replica->ended || !message->from || message->from == replica->self.id)
        return;
    if (message->generation == replica->self.generation)
        replica_members_peer(replica, message->from)->full_ms =
            message->full ? replica_now_ms(replica) : 0;
    if (message->generation > replica->self.generation) {
        accept_dismissal(replica, "another coordinator has recovered the pool without this one");
    } else if (message->generation < replica->self.generation) {
        Wire__ReplicaMessage knock = replica_knock(replica);
        replica_send(replica, message->from, &knock);
    } else if (message->body_case == WIRE__REPLICA_MESSAGE__BODY_DISMISSED) {
        accept_dismissal(replica, "this coordinator was revoked");
    } else if (message->body_case == WIRE__REPLICA_MESSAGE__BODY_RAFT) {
        receive_raft(replica, message);
    } else if (message->body_case == WIRE__REPLICA_MESSAGE__BODY__NOT_SET) {
        replica_members_hear_knock(replica, message);
    }
}
