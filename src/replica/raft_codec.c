#include "replica/raft_codec.h"

#include "wire/proto.h"

#include <assert.h>
#include <string.h>

/* libraft reads a change of members in words. */
static size_t padded(size_t size)
{
    return (size + 7) / 8 * 8;
}

struct raft_buffer raft_codec_snapshot_data(uint64_t last_commit)
{
    uint64_t *data = alloc_check(raft_malloc(sizeof *data));
    *data = last_commit;
    return (struct raft_buffer){data, sizeof *data};
}

uint64_t raft_codec_last_commit(const struct raft_buffer *data)
{
    assert(data->len == sizeof(uint64_t));
    return *(const uint64_t *)data->base;
}

static Wire__RaftSnapshot *encode_snapshot(const struct raft_snapshot *snapshot,
                                           struct arena *arena)
{
    Wire__RaftSnapshot wire = WIRE__RAFT_SNAPSHOT__INIT;
    wire.index = snapshot->index;
    wire.term = snapshot->term;
    wire.servers_index = snapshot->configuration_index;
    wire.last_commit = raft_codec_last_commit(&snapshot->bufs[0]);
    wire.servers = arena_allocate(arena, snapshot->configuration.n * sizeof(Wire__RaftServer *));
    for (; wire.n_servers < snapshot->configuration.n; wire.n_servers++) {
        const struct raft_server *server = &snapshot->configuration.servers[wire.n_servers];
        Wire__RaftServer each = WIRE__RAFT_SERVER__INIT;
        each.id = server->id;
        each.address = server->address;
        each.role = (uint32_t)server->role;
        wire.servers[wire.n_servers] = proto_copy_into(arena, &each);
    }
    return proto_copy_into(arena, &wire);
}

Wire__RaftSnapshot *raft_codec_encode_snapshot(const struct raft_snapshot *snapshot)
{
    struct arena arena = {0};
    Wire__RaftSnapshot *wire = proto_copy(encode_snapshot(snapshot, &arena));
    arena_free(&arena);
    return wire;
}

static bool decode_servers(const Wire__RaftSnapshot *wire, struct raft_configuration *servers)
{
    raft_configuration_init(servers);
    for (size_t i = 0; i < wire->n_servers; i++) {
        const Wire__RaftServer *server = wire->servers[i];
        if (!server->id ||
            raft_configuration_add(servers, server->id, server->address, (int)server->role)) {
            raft_configuration_close(servers);
            return false;
        }
    }
    return wire->n_servers;
}

struct raft_snapshot *raft_codec_decode_snapshot(const Wire__RaftSnapshot *wire)
{
    struct raft_configuration servers;
    if (!decode_servers(wire, &servers))
        return NULL;
    struct raft_snapshot *snapshot = alloc_check(raft_malloc(sizeof *snapshot));
    *snapshot = (struct raft_snapshot){.index = wire->index,
                                       .term = wire->term,
                                       .configuration = servers,
                                       .configuration_index = wire->servers_index,
                                       .bufs = alloc_check(raft_malloc(sizeof(struct raft_buffer))),
                                       .n_bufs = 1};
    snapshot->bufs[0] = raft_codec_snapshot_data(wire->last_commit);
    return snapshot;
}

static void encode_entries(const struct raft_append_entries *append, Wire__RaftMessage *wire,
                           struct arena *arena)
{
    wire->term = append->term;
    wire->log_index = append->prev_log_index;
    wire->log_term = append->prev_log_term;
    wire->commit_index = append->leader_commit;
    wire->entries = arena_allocate(arena, (append->n_entries + 1) * sizeof(Wire__RaftEntry *));
    for (size_t bytes = 0; wire->n_entries < append->n_entries && bytes < RAFT_CODEC_BATCH_BYTES;) {
        const struct raft_entry *entry = &append->entries[wire->n_entries];
        Wire__RaftEntry *each = wire->entries[wire->n_entries++] =
            arena_allocate(arena, sizeof *each);
        wire__raft_entry__init(each);
        each->term = entry->term;
        each->type = entry->type;
        each->data = (ProtobufCBinaryData){entry->buf.len, entry->buf.base};
        bytes += entry->buf.len;
    }
}

static struct raft_append_entries decode_entries(const Wire__RaftMessage *wire)
{
    struct raft_append_entries append = {.term = wire->term,
                                         .prev_log_index = wire->log_index,
                                         .prev_log_term = wire->log_term,
                                         .leader_commit = wire->commit_index,
                                         .n_entries = (unsigned)wire->n_entries};
    if (!wire->n_entries)
        return append;
    size_t bytes = 1;
    for (size_t i = 0; i < wire->n_entries; i++)
        bytes += padded(wire->entries[i]->data.len);
    char *const batch = alloc_check(raft_malloc(bytes)), *place = batch;
    append.entries = alloc_check(raft_calloc(wire->n_entries, sizeof *append.entries));
    for (size_t i = 0; i < wire->n_entries; i++) {
        const Wire__RaftEntry *entry = wire->entries[i];
        append.entries[i].term = entry->term;
        append.entries[i].type = (unsigned short)entry->type;
        append.entries[i].buf = (struct raft_buffer){place, entry->data.len};
        append.entries[i].batch = batch;
        if (entry->data.len)
            memcpy(place, entry->data.data, entry->data.len);
        place += padded(entry->data.len);
    }
    return append;
}

/* Later versions of libraft have a bool, which they read only from version 2 of a message on. */
#ifdef TO_RAFT_TRIBOOL
#define PRE_VOTE(value) TO_RAFT_TRIBOOL(value)
#else
#define PRE_VOTE(value) (value), .version = 2
#endif

Wire__RaftMessage raft_codec_encode(const struct raft_message *message, struct arena *arena)
{
    Wire__RaftMessage wire = WIRE__RAFT_MESSAGE__INIT;
    wire.type = (uint32_t)message->type;
    if (wire.type == RPC_APPEND_ENTRIES) {
        encode_entries(&message->append_entries, &wire, arena);
    } else if (wire.type == RPC_APPEND_ENTRIES_RESULT) {
        wire.term = message->append_entries_result.term;
        wire.rejected = message->append_entries_result.rejected;
        wire.log_index = message->append_entries_result.last_log_index;
    } else if (wire.type == RPC_REQUEST_VOTE) {
        wire.term = message->request_vote.term;
        wire.log_index = message->request_vote.last_log_index;
        wire.log_term = message->request_vote.last_log_term;
        wire.disrupt_leader = message->request_vote.disrupt_leader;
        wire.pre_vote = message->request_vote.pre_vote;
    } else if (wire.type == RPC_REQUEST_VOTE_RESULT) {
        const struct raft_request_vote_result of_pre_vote = {.pre_vote = PRE_VOTE(true)};
        wire.term = message->request_vote_result.term;
        wire.vote_granted = message->request_vote_result.vote_granted;
        wire.pre_vote = message->request_vote_result.pre_vote == of_pre_vote.pre_vote;
    } else if (wire.type == RPC_INSTALL_SNAPSHOT) {
        const struct raft_install_snapshot *install = &message->install_snapshot;
        wire.term = install->term;
        wire.log_index = install->last_index;
        wire.snapshot =
            encode_snapshot(&(struct raft_snapshot){.index = install->last_index,
                                                    .term = install->last_term,
                                                    .configuration = install->conf,
                                                    .configuration_index = install->conf_index,
                                                    .bufs = proto_borrow(&install->data)},
                            arena);
    } else {
        assert(wire.type == RPC_TIMEOUT_NOW);
        wire.term = message->timeout_now.term;
        wire.log_index = message->timeout_now.last_log_index;
        wire.log_term = message->timeout_now.last_log_term;
    }
    return wire;
}

static bool decode_install(const Wire__RaftMessage *wire, struct raft_install_snapshot *install)
{
    if (!wire->snapshot || !decode_servers(wire->snapshot, &install->conf))
        return false;
    install->term = wire->term;
    install->last_index = wire->snapshot->index;
    install->last_term = wire->snapshot->term;
    install->conf_index = wire->snapshot->servers_index;
    install->data = raft_codec_snapshot_data(wire->snapshot->last_commit);
    return true;
}

bool raft_codec_decode(const Wire__RaftMessage *wire, struct raft_message *message)
{
    message->type = (unsigned short)wire->type;
    switch (wire->type) {
    case RPC_APPEND_ENTRIES:
        message->append_entries = decode_entries(wire);
        return true;
    case RPC_APPEND_ENTRIES_RESULT:
        message->append_entries_result = (struct raft_append_entries_result){
            .term = wire->term, .rejected = wire->rejected, .last_log_index = wire->log_index};
        return true;
    case RPC_REQUEST_VOTE:
        message->request_vote = (struct raft_request_vote){.term = wire->term,
                                                           .candidate_id = message->server_id,
                                                           .last_log_index = wire->log_index,
                                                           .last_log_term = wire->log_term,
                                                           .disrupt_leader = wire->disrupt_leader,
                                                           .pre_vote = wire->pre_vote};
        return true;
    case RPC_REQUEST_VOTE_RESULT:
        message->request_vote_result =
            (struct raft_request_vote_result){.term = wire->term,
                                              .vote_granted = wire->vote_granted,
                                              .pre_vote = PRE_VOTE(wire->pre_vote)};
        return true;
    case RPC_INSTALL_SNAPSHOT:
        return decode_install(wire, &message->install_snapshot);
    case RPC_TIMEOUT_NOW:
        message->timeout_now = (struct raft_timeout_now){
            .term = wire->term, .last_log_index = wire->log_index, .last_log_term = wire->log_term};
        return true;
    default:
        return false;
    }
}
