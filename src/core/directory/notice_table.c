#include "core/directory/notice_table.h"

#include "base/hash.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { SWEEP_PAUSE_MS = 5000 };

static uint64_t key_of(const char *name)
{
    return hash_add(HASH_START, name, strlen(name));
}

static struct notice_entry *find(const struct deque *column, const char *name, uint64_t node)
{
    for (size_t i = 0; column && i < column->count; i++) {
        struct notice_entry *entry = deque_at(column, i);
        if (entry->notice->node == node && strcmp(entry->notice->name, name) == 0)
            return entry;
    }
    return NULL;
}

struct notice_entry *notice_table_find(const struct notice_table *notice_table, const char *name,
                                       uint64_t node)
{
    return find(map_get(&notice_table->columns, key_of(name)), name, node);
}

void notice_table_expire_by(struct notice_table *notice_table, struct notice_entry *entry,
                            uint64_t expires_ms)
{
    entry->expires_ms = MIN(entry->expires_ms, expires_ms);
    notice_table->sweep_ms = MIN(notice_table->sweep_ms, expires_ms);
}

struct notice_entry *notice_table_put(struct notice_table *notice_table, const Wire__Notice *notice,
                                      uint64_t now_ms, uint64_t expires_ms)
{
    struct deque *column = map_get(&notice_table->columns, key_of(notice->name));
    struct notice_entry *entry = find(column, notice->name, notice->node);
    if (!entry && notice_table->count >= NOTICE_TABLE_MAX_NOTICES)
        return NULL;
    if (!column)
        map_put(&notice_table->columns, key_of(notice->name),
                column = alloc_zeroed(1, sizeof *column));
    if (!entry) {
        deque_push_back(column, entry = alloc_zeroed(1, sizeof *entry));
        if (notice_table->count++ == 0)
            notice_table->sweep_ms = NEVER;
    }
    proto_free(entry->notice);
    *entry =
        (struct notice_entry){proto_copy(notice), now_ms - notice->age_ms, .expires_ms = NEVER};
    notice_table_expire_by(notice_table, entry, expires_ms);
    return entry;
}

static void entry_free(void *pointer)
{
    proto_free(((struct notice_entry *)pointer)->notice);
    free(pointer);
}

static void column_free(void *pointer)
{
    deque_free(pointer, entry_free);
    free(pointer);
}

bool notice_table_remove(struct notice_table *notice_table, const char *name, uint64_t node)
{
    const uint64_t key = key_of(name);
    struct deque *column = map_get(&notice_table->columns, key);
    struct notice_entry *entry = find(column, name, node);
    if (!entry)
        return false;
    deque_remove(column, entry);
    entry_free(entry);
    notice_table->count--;
    if (!column->count)
        column_free(map_take(&notice_table->columns, key));
    return true;
}

static void read_column(const struct deque *column, const char *name, uint64_t now_ms,
                        struct deque *entries)
{
    for (size_t i = 0; column && i < column->count; i++) {
        struct notice_entry *entry = deque_at(column, i);
        entry->notice->age_ms = now_ms - entry->posted_ms;
        if (entry->expires_ms > now_ms && (!name || strcmp(entry->notice->name, name) == 0))
            deque_push_back(entries, entry);
    }
}

void notice_table_read(const struct notice_table *notice_table, const char *name, uint64_t now_ms,
                       struct deque *entries)
{
    size_t cursor = 0;
    if (name)
        read_column(map_get(&notice_table->columns, key_of(name)), name, now_ms, entries);
    else
        for (const struct deque *column; (column = map_next(&notice_table->columns, &cursor));)
            read_column(column, NULL, now_ms, entries);
}

void notice_table_advance(struct notice_table *notice_table, struct outbox *outbox)
{
    if (!notice_table->count || !outbox_is_due(outbox, notice_table->sweep_ms))
        return;
    struct deque all = {0};
    notice_table_read(notice_table, NULL, 0, &all);
    notice_table->sweep_ms = NEVER;
    for (const struct notice_entry *entry; (entry = deque_pop_front(&all));)
        if (entry->expires_ms <= outbox->now_ms)
            notice_table_remove(notice_table, entry->notice->name, entry->notice->node);
        else
            notice_table->sweep_ms = MIN(notice_table->sweep_ms, entry->expires_ms);
    deque_free(&all, NULL);
    notice_table->sweep_ms = MAX(notice_table->sweep_ms, outbox->now_ms + SWEEP_PAUSE_MS);
    if (notice_table->count)
        outbox_is_due(outbox, notice_table->sweep_ms);
}

void notice_table_free(struct notice_table *notice_table)
{
    map_free(&notice_table->columns, column_free);
}
