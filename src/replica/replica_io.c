/* libraft's disk, network and state machine. The disk is written before a request returns, and the
 * request is finished before libraft sees another message. So each answer that libraft sends
 * belongs to the message that it was just given.
 *
 * A snapshot holds no data. It says how far the ledger must have come, and is stored only once the
 * ledger has. */
#include "replica/replica_state.h"

#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* The log stays in memory, so a member that lags by more must make do with a new copy. */
    MAX_KEPT_BYTES = 512 << 20,
};

struct completion {
    void *request;
    int status;
    raft_io_send_cb sent;
    raft_io_append_cb appended;
    raft_io_snapshot_get_cb got;
};

static void complete_later(struct replica *replica, struct completion completion)
{
    struct completion *copy = alloc_zeroed(1, sizeof *copy);
    *copy = completion;
    deque_push_back(&replica->completions, copy);
}

/* replica_settle() reports the failure. */
static int disk_status(const struct replica *replica)
{
    return replica->options.log->failed ? RAFT_IOERR : 0;
}

static int on_init(struct raft_io *io, raft_id id, const char *address)
{
    (void)io, (void)id, (void)address;
    return 0;
}

static void on_close(struct raft_io *io, raft_io_close_cb closed)
{
    struct replica *replica = io->impl;
    replica_io_complete(replica);
    if (replica->put.snapshot)
        replica->put.done(replica->put.request, RAFT_CANCELED);
    proto_free(replica->put.snapshot);
    closed(io);
}

static struct raft_snapshot *load_snapshot(struct sql *log)
{
    Wire__RaftSnapshot *stored = replica_log_snapshot(log);
    struct raft_snapshot *snapshot = stored ? raft_codec_decode_snapshot(stored) : NULL;
    if (stored && !snapshot)
        sql_note_damage(log, "snapshot");
    proto_free(stored);
    return snapshot;
}

static int on_load(struct raft_io *io, raft_term *term, raft_id *vote,
                   struct raft_snapshot **snapshot, raft_index *first, struct raft_entry **entries,
                   size_t *count)
{
    struct replica *replica = io->impl;
    struct sql *log = replica->options.log;
    *term = replica->self.term;
    *vote = replica->self.vote;
    *snapshot = load_snapshot(log);
    replica->snapshot_index = *snapshot ? (*snapshot)->index : 0;
    replica->snapshot_term = *snapshot ? (*snapshot)->term : 0;
    *first = replica->snapshot_index + 1;
    *entries = replica_log_load(log, first, count);
    replica->last_change = replica_log_last(log, RAFT_CHANGE);
    replica->loaded_commit = replica_log_last(log, RAFT_COMMAND);
    return disk_status(replica);
}

static int on_start(struct raft_io *io, unsigned interval_ms, raft_io_tick_cb tick,
                    raft_io_recv_cb receive)
{
    (void)interval_ms;
    struct replica *replica = io->impl;
    replica->tick = tick;
    replica->receive = receive;
    return 0;
}

static int on_recover(struct raft_io *io, const struct raft_configuration *servers)
{
    struct replica *replica = io->impl;
    struct sql *log = replica->options.log;
    struct raft_entry entry = {.term = ++replica->self.term, .type = RAFT_CHANGE};
    if (raft_configuration_encode(servers, &entry.buf))
        return RAFT_NOMEM;
    replica->self.generation = MAX(replica->self.generation + 1, replica->options.recover_as);
    replica->self.vote = 0;
    Wire__RaftSnapshot *snapshot = replica_log_snapshot(log);
    sql_run(log, "BEGIN", NULL);
    /* A copy of the leader's ledger may be ahead of the whole log. */
    if (snapshot && replica->applied > MAX(snapshot->index, replica_log_last(log, RAFT_COMMAND))) {
        snapshot->index = snapshot->last_commit = replica->applied;
        snapshot->term = entry.term;
        replica_log_put_snapshot(log, snapshot, 0);
    }
    replica_log_write_self(log, &replica->self);
    replica_log_append(log, &entry, 1);
    sql_run(log, "COMMIT", NULL);
    proto_free(snapshot);
    raft_free(entry.buf.base);
    return disk_status(replica);
}

static int on_set_term(struct raft_io *io, raft_term term)
{
    struct replica *replica = io->impl;
    replica->self.term = term;
    replica->self.vote = 0;
    replica_log_write_self(replica->options.log, &replica->self);
    return disk_status(replica);
}

static int on_set_vote(struct raft_io *io, raft_id vote)
{
    struct replica *replica = io->impl;
    /* libraft 0.15 would give the heir of a hand-over a second vote in one term. */
    if (replica->self.vote && replica->self.vote != vote)
        return RAFT_BUSY;
    replica->self.vote = vote;
    replica_log_write_self(replica->options.log, &replica->self);
    return disk_status(replica);
}

static int on_send(struct raft_io *io, struct raft_io_send *request,
                   const struct raft_message *message, raft_io_send_cb sent)
{
    struct replica *replica = io->impl;
    struct arena arena = {0};
    Wire__RaftMessage raft = raft_codec_encode(message, &arena);
    const Wire__RaftMessage *asked = replica->answering;
    /* libraft refuses a pre-vote in the candidate's own term, so one that is terms behind and has
     * the best log would never catch up, and nobody would be elected. */
    if (raft.type == RPC_REQUEST_VOTE_RESULT && !raft.vote_granted)
        raft.term = MAX(raft.term, replica->self.term);
    if (raft.type != RPC_APPEND_ENTRIES_RESULT) {
        raft.sent_ms = replica_now_ms(replica);
    } else if (asked && asked->term == raft.term) {
        raft.sent_ms = asked->sent_ms;
        /* libraft 0.15 would also vouch for later entries, which an earlier leader may have left.
         */
        if (!raft.rejected)
            raft.log_index = MIN(raft.log_index, asked->log_index + asked->n_entries);
    }
    Wire__ReplicaMessage envelope = WIRE__REPLICA_MESSAGE__INIT;
    envelope.body_case = WIRE__REPLICA_MESSAGE__BODY_RAFT;
    envelope.raft = &raft;
    const bool left = !disk_status(replica) && replica_send(replica, message->server_id, &envelope);
    arena_free(&arena);
    if (sent)
        complete_later(replica,
                       (struct completion){request, left ? 0 : RAFT_NOCONNECTION, .sent = sent});
    return 0;
}

static int on_append(struct raft_io *io, struct raft_io_append *request,
                     const struct raft_entry entries[], unsigned count, raft_io_append_cb appended)
{
    struct replica *replica = io->impl;
    replica_log_append(replica->options.log, entries, count);
    for (unsigned i = 0; i < count; i++)
        if (entries[i].type == RAFT_CHANGE)
            replica->last_change = replica_log_last(replica->options.log, RAFT_CHANGE);
    complete_later(replica,
                   (struct completion){request, disk_status(replica), .appended = appended});
    return 0;
}

static int on_truncate(struct raft_io *io, raft_index index)
{
    struct replica *replica = io->impl;
    replica_log_truncate(replica->options.log, index);
    return disk_status(replica);
}

static int on_snapshot_put(struct raft_io *io, unsigned trailing,
                           struct raft_io_snapshot_put *request,
                           const struct raft_snapshot *snapshot, raft_io_snapshot_put_cb done)
{
    struct replica *replica = io->impl;
    replica->put.snapshot = raft_codec_encode_snapshot(snapshot);
    replica->put.trailing = trailing;
    replica->put.request = request;
    replica->put.done = done;
    return 0;
}

static bool finish_put(struct replica *replica)
{
    Wire__RaftSnapshot *snapshot = replica->put.snapshot;
    if (!snapshot || snapshot->last_commit > replica->applied || replica->ended)
        return false;
    replica->put.snapshot = NULL;
    replica_log_put_snapshot(replica->options.log, snapshot, replica->put.trailing);
    if (!replica->put.trailing) {
        /* libraft 0.15 does not forget a change of members that the snapshot has replaced. */
        replica->must_reload |= replica->last_change > raft_last_applied(&replica->raft);
        replica->last_change = 0;
    }
    replica->snapshot_index = snapshot->index;
    replica->snapshot_term = snapshot->term;
    replica->snapshot_bytes = 0;
    proto_free(snapshot);
    replica->put.done(replica->put.request, disk_status(replica));
    return true;
}

static int on_snapshot_get(struct raft_io *io, struct raft_io_snapshot_get *request,
                           raft_io_snapshot_get_cb got)
{
    complete_later(io->impl, (struct completion){request, .got = got});
    return 0;
}

static raft_time on_time(struct raft_io *io)
{
    return replica_now_ms(io->impl);
}

/* For the time-out of an election. Half of the range seldom splits a vote, and ends an outage
 * sooner. */
static int on_random(struct raft_io *io, int least, int most)
{
    const struct replica_hooks *hooks = &((struct replica *)io->impl)->options.hooks;
    return least + (int)(hooks->random(hooks->context) % (uint64_t)MAX((most - least) / 2, 1));
}

void replica_io_complete(struct replica *replica)
{
    do {
        for (struct completion *each; (each = deque_pop_front(&replica->completions)); free(each)) {
            struct raft_snapshot *snapshot = each->got ? load_snapshot(replica->options.log) : NULL;
            if (each->got)
                each->got(each->request, snapshot, snapshot ? 0 : RAFT_IOERR);
            else if (each->sent)
                each->sent(each->request, each->status);
            else
                each->appended(each->request, each->status);
        }
    } while (finish_put(replica));
}

static int on_apply(struct raft_fsm *fsm, const struct raft_buffer *bytes, void **result)
{
    struct replica *replica = fsm->data;
    *result = NULL;
    Wire__Commit *commit = proto_unpack(&wire__commit__descriptor, bytes->base, bytes->len);
    if (!commit) {
        sql_note_damage(replica->options.log, "commit");
        return RAFT_CORRUPT;
    }
    replica->last_commit = commit->index;
    replica->snapshot_bytes += bytes->len;
    if (commit->index > replica->applied && !replica->ended)
        replica->options.hooks.apply(replica->options.hooks.context, commit);
    else
        proto_free(commit);
    return 0;
}

/* Each snapshot keeps the entries since the one before, for members that are a little behind. */
static int on_snapshot(struct raft_fsm *fsm, struct raft_buffer *data[], unsigned *count)
{
    struct replica *replica = fsm->data;
    const uint64_t index = raft_last_applied(&replica->raft);
    const bool is_due = index - replica->snapshot_index >= replica->options.snapshot_commits ||
                        replica->snapshot_bytes >= replica->options.snapshot_bytes;
    /* libraft 0.15 would put members into it that are not committed, and 0.22 those from before a
     * change that it has only just applied. */
    if (!is_due || replica->last_change > index || replica->raft.configuration_uncommitted_index ||
        (replica->snapshot_bytes < MAX_KEPT_BYTES &&
         replica_members_lag(replica, replica->snapshot_index)))
        return RAFT_BUSY;
    raft_set_snapshot_trailing(&replica->raft, (unsigned)(index - replica->snapshot_index));
    *data = alloc_check(raft_malloc(sizeof **data));
    **data = raft_codec_snapshot_data(replica->last_commit);
    *count = 1;
    return 0;
}

static int on_restore(struct raft_fsm *fsm, struct raft_buffer *data)
{
    struct replica *replica = fsm->data;
    replica->last_commit = raft_codec_last_commit(data);
    raft_free(data->base);
    return 0;
}

void replica_io_init(struct replica *replica)
{
    replica->io = (struct raft_io){.version = 1,
                                   .impl = replica,
                                   .init = on_init,
                                   .close = on_close,
                                   .load = on_load,
                                   .start = on_start,
                                   .recover = on_recover,
                                   .set_term = on_set_term,
                                   .set_vote = on_set_vote,
                                   .send = on_send,
                                   .append = on_append,
                                   .truncate = on_truncate,
                                   .snapshot_put = on_snapshot_put,
                                   .snapshot_get = on_snapshot_get,
                                   .time = on_time,
                                   .random = on_random};
    replica->fsm = (struct raft_fsm){.version = 1,
                                     .data = replica,
                                     .apply = on_apply,
                                     .snapshot = on_snapshot,
                                     .restore = on_restore};
}
