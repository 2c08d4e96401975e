/* Reads a ledger on a shared file system, without a lock and without a write.
 *
 * The owner of such a ledger keeps the index of its write-ahead log in its own memory, so no other
 * process can join in. A reader works on a private copy of the file and its log instead. It
 * therefore neither waits for the owner nor holds it up, and sees the ledger as of one commit. */
#pragma once

#include "ledger/sql.h"

/* fd is the open ledger, and name what messages call it. Failures stick in sql. */
void snapshot_open(struct sql *sql, int fd, const char *name);
/* For the owner: restarts the log seldom enough that a reader has time to copy the file. */
void snapshot_space_checkpoints(struct sql *sql, int *fd);
