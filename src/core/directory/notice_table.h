/* Notices by name, one for each node, until they expire. A zeroed board is empty and ready. */
#pragma once

#include "base/map.h"
#include "core/outbox.h"

enum { NOTICE_TABLE_MAX_NOTICES = 1 << 17 };

struct pinning {
    Wire__Notice *notice;
    uint64_t posted_ms; /* modulo 2^64, as it may lie before this clock's start */
    uint64_t expires_ms;
    uint64_t epoch; /* of the layout by which it came */
};

struct notice_table {
    struct map columns; /* of pinnings, oldest first, by the hash of their name */
    size_t count;
    uint64_t sweep_ms;
};

/* Copies the notice. NULL if the board is full. */
struct pinning *notice_table_pin(struct notice_table *notice_table, const Wire__Notice *notice,
                                 uint64_t now_ms, uint64_t expires_ms);
/* False if there is none. */
bool notice_table_unpin(struct notice_table *notice_table, const char *name, uint64_t node);
/* Appends the pinnings of a name, or with NULL all of them, and brings their ages up to date. */
void notice_table_read(const struct notice_table *notice_table, const char *name, uint64_t now_ms,
                       struct deque *pinnings);
void notice_table_hasten(struct notice_table *notice_table, struct pinning *pinning,
                         uint64_t expires_ms);
/* Frees what has expired. */
void notice_table_advance(struct notice_table *notice_table, struct outbox *outbox);
void notice_table_free(struct notice_table *notice_table);
