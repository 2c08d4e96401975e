/* What a coordinator must remember for libraft, in a database of its own: its term and vote, the
 * log's entries, and where the last snapshot stands. Each change is durable on return. Failures
 * stick in sql. */
#pragma once

#include "ledger/sql.h"
#include "wire/replica.pb-c.h"

#include <raft.h>

/* replica_log_self_free() frees the texts. */
struct replica_log_self {
    uint64_t id;
    char *name;
    uint64_t generation;
    uint64_t term;
    uint64_t vote;
    char *dismissal;        /* empty unless the pool has gone on without it */
    char *former_addresses; /* of those that it has recovered the pool without; a blank ends each */
};

/* With a description it founds a pool, whose ledger must then count as applied up to
 * REPLICA_LOG_FOUNDING_INDEX. With NULL it waits to be added. */
enum { REPLICA_LOG_FOUNDING_INDEX = 2 }; /* later versions of libraft send no snapshot of index 1 */
void replica_log_create(struct sql *sql, uint64_t id, const char *name, uint64_t generation,
                        const char *description);
bool replica_log_read_self(struct sql *sql, struct replica_log_self *self, struct error *error);
void replica_log_write_self(struct sql *sql, const struct replica_log_self *self);
void replica_log_self_free(struct replica_log_self *self);

void replica_log_append(struct sql *sql, const struct raft_entry *entries, size_t count);
/* From that index on. */
void replica_log_truncate(struct sql *sql, uint64_t index);
/* 0 if the log has no such entry. */
uint64_t replica_log_term(struct sql *sql, uint64_t index);
/* The index of the last entry of that type, or 0. */
uint64_t replica_log_last(struct sql *sql, unsigned type);
/* The entries, from raft_malloc(). With none, *first stays as it is. */
struct raft_entry *replica_log_load(struct sql *sql, raft_index *first, size_t *count);

/* Keeps that many entries up to the snapshot's, and those after. With 0 it keeps none at all. */
void replica_log_put_snapshot(struct sql *sql, const Wire__RaftSnapshot *snapshot,
                              unsigned trailing);
/* NULL if there is none. The caller frees it. */
Wire__RaftSnapshot *replica_log_snapshot(struct sql *sql);
