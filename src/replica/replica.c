#include "replica/replica_state.h"

#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

enum {
    KNOCK_TICKS = 3,
    /* The message is tiny, and is repeated until the copy of the ledger has come. */
    SNAPSHOT_REPEAT_MS = 300,
};

/* Only later versions of libraft have it, and they append nothing to a disk whose room is unknown.
 */
void raft_set_capacity_threshold(struct raft *r, unsigned short min) __attribute__((weak));

void replica_end(struct replica *replica, enum replica_end end, const char *why)
{
    if (replica->ended)
        return;
    replica_receive_drop_held(replica);
    replica->ended = true;
    replica->options.hooks.ended(replica->options.hooks.context, end, why);
}

bool replica_send(struct replica *replica, uint64_t to, Wire__ReplicaMessage *message)
{
    message->from = replica->self.id;
    message->generation = replica->self.generation;
    message->full =
        replica->first_commit ? replica_pool_is_full(replica) : replica_lacks_room(replica);
    return !replica->ended &&
           replica->options.hooks.send(replica->options.hooks.context, to, message);
}

Wire__ReplicaMessage replica_knock(const struct replica *replica)
{
    Wire__ReplicaMessage knock = WIRE__REPLICA_MESSAGE__INIT;
    knock.from = replica->self.id;
    knock.generation = replica->self.generation;
    knock.description = proto_borrow(replica->options.description);
    knock.version = MUSTER_VERSION;
    knock.full = replica_lacks_room(replica);
    return knock;
}

static void append(struct replica *replica, Wire__Commit *commit)
{
    commit->index = raft_last_index(&replica->raft) + 1;
    struct raft_buffer bytes = {.len = wire__commit__get_packed_size(commit)};
    bytes.base = alloc_check(raft_malloc(bytes.len));
    wire__commit__pack(commit, bytes.base);
    struct raft_apply *request = alloc_zeroed(1, sizeof *request);
    while (replica->proposals.count &&
           ((const struct raft_apply *)deque_at(&replica->proposals, 0))->index <=
               raft_last_applied(&replica->raft))
        free(deque_pop_front(&replica->proposals));
    deque_push_back(&replica->proposals, request);
    if (raft_apply(&replica->raft, request, &bytes, 1, NULL)) {
        raft_free(bytes.base);
        replica->must_reload = true;
    }
}

void replica_settle(struct replica *replica)
{
    replica_io_complete(replica);
    const struct replica_hooks *hooks = &replica->options.hooks;
    /* At once, since libraft 0.15 would commit an earlier term's last entry by counting copies. */
    if (raft_state(&replica->raft) == RAFT_LEADER && !replica->first_commit && !replica->ended) {
        replica_receive_drop_held(replica);
        replica->unstored.retry_ms = replica->ignored_leader = 0;
        Wire__Commit first = WIRE__COMMIT__INIT;
        hooks->elected(hooks->context, &first);
        append(replica, &first);
        replica->first_commit = first.index;
        replica_io_complete(replica);
    }
    const int state = raft_state(&replica->raft);
    if (replica->options.log->failed)
        replica_end(replica, REPLICA_FAILED, replica->options.log->error.text);
    else if (replica->first_commit && state != RAFT_LEADER)
        replica_end(replica, REPLICA_RESTART,
                    replica->handed_over_ms ? "this coordinator has handed over"
                                            : "this coordinator has lost its majority");
    else if (replica->handed_over_ms &&
             replica_now_ms(replica) > replica->handed_over_ms + REPLICA_ELECTION_MS)
        replica_end(replica, REPLICA_RESTART, "no other coordinator has taken over");
    else if (replica->must_reload || state == RAFT_UNAVAILABLE)
        replica_end(replica, REPLICA_RESTART, "this coordinator must read its log anew");
}

bool replica_propose(struct replica *replica, Wire__Commit *commit)
{
    if (!replica_leads(replica))
        return false;
    append(replica, commit);
    replica_settle(replica);
    return true;
}

void replica_applied(struct replica *replica, uint64_t index)
{
    if (replica->ended || index <= replica->applied)
        return;
    replica->applied = index;
    replica_settle(replica);
}

void replica_tick(struct replica *replica)
{
    if (replica->ended)
        return;
    replica->tick(&replica->io);
    replica_settle(replica);
    replica_receive_review(replica);
    replica_members_steer(replica);
    replica_settle(replica);
    if (replica->ticks++ % KNOCK_TICKS == 0 &&
        (!replica_leader(replica) || replica_lacks_room(replica) ||
         replica->self.former_addresses[0])) {
        Wire__ReplicaMessage knock = replica_knock(replica);
        replica_send(replica, REPLICA_EVERYONE, &knock);
    }
}

bool replica_leads(const struct replica *replica)
{
    return replica->first_commit && replica->applied >= replica->first_commit &&
           !replica->handed_over_ms && !replica->ended;
}

uint64_t replica_leader(const struct replica *replica)
{
    raft_id id;
    const char *address;
    raft_leader(replica_raft(replica), &id, &address);
    return replica->first_commit ||
                   replica_now_ms(replica) < replica->heard_ms + REPLICA_ELECTION_MS
               ? id
               : 0;
}

void replica_set_full(struct replica *replica, bool is_full)
{
    replica->is_full = is_full;
}

uint64_t replica_ignored_leader(const struct replica *replica)
{
    return replica->ignored_leader;
}

bool replica_may_sweep(const struct replica *replica, uint64_t index)
{
    return index >= replica->applied && index >= replica->loaded_commit && !replica->first_commit;
}

static bool check_disk(const struct replica *replica, struct error *error)
{
    if (replica->self.dismissal[0])
        return fail(error, "%s", replica->self.dismissal);
    Wire__RaftSnapshot *snapshot = replica_log_snapshot(replica->options.log);
    const bool is_behind = snapshot && snapshot->last_commit > replica->applied;
    const bool is_blank = !snapshot;
    proto_free(snapshot);
    if (is_behind)
        return fail(error, "this coordinator's ledger is older than its log, so it cannot go on");
    return !is_blank || !replica->options.recover_as ||
           fail(error, "this coordinator has not yet got the pool's ledger");
}

static void add_words(const char *text, struct words *words)
{
    for (size_t size; *text; text += size + (text[size] == ' ')) {
        size = strcspn(text, " ");
        char *word = alloc_bytes(text, size);
        if (!words_contain(words, word))
            words_add(words, word);
        free(word);
    }
}

void replica_add_former_addresses(const struct replica *replica, struct words *addresses)
{
    add_words(replica->self.former_addresses, addresses);
}

/* raft_recover() writes them to the log. */
static void note_former_addresses(struct replica *replica)
{
    const struct words *known = replica->options.known_addresses;
    struct words own = {0};
    struct buffer text = {0};
    add_words(replica->options.description, &own);
    for (size_t i = 0; i < known->count; i++)
        if (!words_contain(&own, known->items[i]))
            buffer_format(&text, "%s ", known->items[i]);
    words_free(&own);
    free(replica->self.former_addresses);
    replica->self.former_addresses = buffer_take(&text);
}

static int recover(struct replica *replica)
{
    note_former_addresses(replica);
    struct raft_configuration alone;
    raft_configuration_init(&alone);
    int status =
        raft_configuration_add(&alone, replica->self.id, replica->options.description, RAFT_VOTER);
    status = status ? status : raft_recover(&replica->raft, &alone);
    raft_configuration_close(&alone);
    return status;
}

struct replica *replica_open(const struct replica_options *options, struct error *error)
{
    struct replica *replica = alloc_zeroed(1, sizeof *replica);
    replica->options = *options;
    replica->applied = options->applied;
    replica->started_ms = replica_now_ms(replica);
    replica_io_init(replica);
    struct raft *raft = &replica->raft;
    if (!replica_log_read_self(options->log, &replica->self, error) ||
        !check_disk(replica, error) ||
        (raft_init(raft, &replica->io, &replica->fsm, replica->self.id, options->description) &&
         !fail(error, "cannot start libraft: %s", raft_errmsg(raft)))) {
        replica_log_self_free(&replica->self);
        free(replica);
        return NULL;
    }
    raft_set_election_timeout(raft, REPLICA_ELECTION_MS);
    raft_set_heartbeat_timeout(raft, REPLICA_TICK_MS - 1);
    raft_set_install_snapshot_timeout(raft, SNAPSHOT_REPEAT_MS);
    raft_set_snapshot_threshold(raft, 1); /* replica_io.c decides */
    raft_set_max_catch_up_rounds(raft, REPLICA_PROMOTION_ROUNDS);
    raft_set_max_catch_up_round_duration(raft, REPLICA_PROMOTION_ROUND_MS);
    raft_set_pre_vote(raft, true);
    if (raft_set_capacity_threshold)
        raft_set_capacity_threshold(raft, 0);
    int status = options->recover_as ? recover(replica) : 0;
    status = status ? status : raft_start(raft);
    if (!status) {
        replica_settle(replica);
        return replica;
    }
    if (sql_check(options->log, error))
        error_format(error, "cannot start libraft: %s", raft_strerror(status));
    replica_close(replica);
    return NULL;
}

void replica_close(struct replica *replica)
{
    if (!replica)
        return;
    replica->ended = true;
    replica_receive_drop_held(replica);
    raft_close(&replica->raft, NULL);
    deque_free(&replica->completions, NULL);
    deque_free(&replica->proposals, free);
    proto_free(replica->early_request);
    replica_members_free(replica);
    replica_log_self_free(&replica->self);
    free(replica);
}
