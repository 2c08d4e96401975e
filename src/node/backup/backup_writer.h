/* Makes the bytes of a backup (backup_format.h) from a pool's directory, a part at a time and in
 * flat memory. The backup has the ledger as of one commit, and the stored files which that names.
 * A running coordinator must keep those from its sweeps meanwhile. Every call blocks. */
#pragma once

#include "base/buffer.h"
#include "ledger/sql.h"

enum { BACKUP_WRITER_PART_BYTES = 1 << 20 };

struct backup_writer;

/* Takes a copy of the ledger, for which the pool's disk needs room. It has no further use for that
 * connection. */
struct backup_writer *backup_writer_open(const char *directory, struct sql *ledger,
                                         struct error *error);
/* Appends about BACKUP_WRITER_PART_BYTES, or the rest. */
bool backup_writer_next(struct backup_writer *writer, struct buffer *part, struct error *error);
bool backup_writer_is_done(const struct backup_writer *writer);
/* The stored files so far that were missing, or had other bytes than their hash says. They do not
 * fail a backup, since the rest is then all the more needed. */
uint64_t backup_writer_spoilt(const struct backup_writer *writer);
void backup_writer_close(struct backup_writer *writer);
