/* A copy of the leader's ledger, for a coordinator that is new or far behind. It is an SQLite
 * backup with one more table, which lists the stored files that it names. Every call blocks. */
#pragma once

#include "ledger/ledger.h"
#include "store/store.h"

/* Returns its path, which the caller removes and frees. The store serves it as that blob, pinned.
 */
char *ledger_copy_make(const char *ledger_path, struct store *store, struct blob *blob,
                       struct error *error);
/* Failures stick in copy. */
void ledger_copy_open(struct sql *copy, const char *path);
/* Reads up to count of its files after the first *cursor, and returns how many there were. */
size_t ledger_copy_list_files(struct sql *copy, uint64_t *cursor, struct blob *blobs, size_t count);
/* Replaces the ledger at one stroke, unless that is as far already. */
bool ledger_copy_install(struct ledger *ledger, const char *path, struct error *error);
