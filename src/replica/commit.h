/* Makes commits, and applies them to a coordinator's ledger. With several coordinators a ledger
 * also holds the index of its last commit, and the leader's voter records, in tables that a pool
 * with one does not have. The same commits give the same ledger. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/deque.h"
#include "ledger/ledger.h"
#include "wire/replica.pb-c.h"

/* Takes the framed writes, which must outlast the commit. Its list of blobs is in the arena. */
void commit_set_writes(Wire__Commit *commit, const struct buffer *frames, struct arena *arena);

/* Readies a ledger for commits. voter_log is the path of that file, or NULL. Failures stick. */
void commit_prepare_ledger(struct sql *ledger, uint64_t applied, const char *voter_log);
uint64_t commit_last_applied(struct sql *ledger);
/* As apply_writes(). It skips a commit that the ledger has. */
bool commit_apply(struct ledger *ledger, const Wire__Commit *commit, struct deque *loaded,
                  struct error *error);
/* Makes the voter log at that path hold the ledger's voter records, and no others. */
void commit_export_voter_records(struct sql *ledger, const char *voter_log);
