/* Stores the directory's notices by name, one for each node, until they expire. A node has one
 * table of its own posts and one of others'. A zeroed table is empty and ready. */
#pragma once

#include "base/map.h"
#include "core/outbox.h"

enum { NOTICE_TABLE_MAX_NOTICES = 1 << 17 };

struct notice_entry {
    Wire__Notice *notice;
    uint64_t posted_ms; /* modulo 2^64, as it may lie before this clock's start */
    uint64_t expires_ms;
    uint64_t epoch; /* of the layout by which it came */
};

struct notice_table {
    struct map columns; /* of entries, oldest first, by the hash of their name */
    size_t count;
    uint64_t sweep_ms;
};

/* Copies the notice. NULL if the table is full. */
struct notice_entry *notice_table_put(struct notice_table *notice_table, const Wire__Notice *notice,
                                      uint64_t now_ms, uint64_t expires_ms);
/* NULL if there is none. It may have expired. */
struct notice_entry *notice_table_find(const struct notice_table *notice_table, const char *name,
                                       uint64_t node);
/* False if there is none. */
bool notice_table_remove(struct notice_table *notice_table, const char *name, uint64_t node);
/* Appends the entries of a name, or with NULL all of them, and brings their ages up to date. */
void notice_table_read(const struct notice_table *notice_table, const char *name, uint64_t now_ms,
                       struct deque *entries);
void notice_table_expire_by(struct notice_table *notice_table, struct notice_entry *entry,
                            uint64_t expires_ms);
/* Frees what has expired. */
void notice_table_advance(struct notice_table *notice_table, struct outbox *outbox);
void notice_table_free(struct notice_table *notice_table);
