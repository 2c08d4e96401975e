/* Translates between libraft's messages and snapshots and those of wire/replica.proto. What goes to
 * libraft is allocated as libraft will free it. */
#pragma once

#include "base/arena.h"
#include "wire/replica.pb-c.h"

#include <raft.h>

/* The types of libraft's messages. Its versions agree on the numbers, but not on the names. */
enum {
    RPC_APPEND_ENTRIES = 1,
    RPC_APPEND_ENTRIES_RESULT,
    RPC_REQUEST_VOTE,
    RPC_REQUEST_VOTE_RESULT,
    RPC_INSTALL_SNAPSHOT,
    RPC_TIMEOUT_NOW,
};

/* Entries past this size wait for a later message, unless one is the first. */
enum { RAFT_CODEC_BATCH_BYTES = 4 << 20 };

/* The result points into the message and the arena. */
Wire__RaftMessage raft_codec_encode(const struct raft_message *message, struct arena *arena);
/* False if it is malformed. The caller fills in the sender. */
bool raft_codec_decode(const Wire__RaftMessage *wire, struct raft_message *message);

/* The caller frees it. */
Wire__RaftSnapshot *raft_codec_encode_snapshot(const struct raft_snapshot *snapshot);
struct raft_snapshot *raft_codec_decode_snapshot(const Wire__RaftSnapshot *wire);

/* A snapshot's data, which is the index of the last commit that it covers. */
struct raft_buffer raft_codec_snapshot_data(uint64_t last_commit);
uint64_t raft_codec_last_commit(const struct raft_buffer *data);
