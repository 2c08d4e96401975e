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

static struct pinning *find(const struct deque *column, const char *name, uint64_t node)
{
    for (size_t i = 0; column && i < column->count; i++) {
        struct pinning *pinning = deque_at(column, i);
        if (pinning->notice->node == node && strcmp(pinning->notice->name, name) == 0)
            return pinning;
    }
    return NULL;
}

void notice_table_hasten(struct notice_table *notice_table, struct pinning *pinning,
                         uint64_t expires_ms)
{
    pinning->expires_ms = MIN(pinning->expires_ms, expires_ms);
    notice_table->sweep_ms = MIN(notice_table->sweep_ms, expires_ms);
}

struct pinning *notice_table_pin(struct notice_table *notice_table, const Wire__Notice *notice,
                                 uint64_t now_ms, uint64_t expires_ms)
{
    struct deque *column = map_get(&notice_table->columns, key_of(notice->name));
    struct pinning *pinning = find(column, notice->name, notice->node);
    if (!pinning && notice_table->count >= NOTICE_TABLE_MAX_NOTICES)
        return NULL;
    if (!column)
        map_put(&notice_table->columns, key_of(notice->name),
                column = alloc_zeroed(1, sizeof *column));
    if (!pinning) {
        deque_push_back(column, pinning = alloc_zeroed(1, sizeof *pinning));
        if (notice_table->count++ == 0)
            notice_table->sweep_ms = NEVER;
    }
    proto_free(pinning->notice);
    *pinning = (struct pinning){proto_copy(notice), now_ms - notice->age_ms, .expires_ms = NEVER};
    notice_table_hasten(notice_table, pinning, expires_ms);
    return pinning;
}

static void pinning_free(void *pointer)
{
    proto_free(((struct pinning *)pointer)->notice);
    free(pointer);
}

static void column_free(void *pointer)
{
    deque_free(pointer, pinning_free);
    free(pointer);
}

bool notice_table_unpin(struct notice_table *notice_table, const char *name, uint64_t node)
{
    const uint64_t key = key_of(name);
    struct deque *column = map_get(&notice_table->columns, key);
    struct pinning *pinning = find(column, name, node);
    if (!pinning)
        return false;
    deque_remove(column, pinning);
    pinning_free(pinning);
    notice_table->count--;
    if (!column->count)
        column_free(map_take(&notice_table->columns, key));
    return true;
}

static void read_column(const struct deque *column, const char *name, uint64_t now_ms,
                        struct deque *pinnings)
{
    for (size_t i = 0; column && i < column->count; i++) {
        struct pinning *pinning = deque_at(column, i);
        pinning->notice->age_ms = now_ms - pinning->posted_ms;
        if (pinning->expires_ms > now_ms && (!name || strcmp(pinning->notice->name, name) == 0))
            deque_push_back(pinnings, pinning);
    }
}

void notice_table_read(const struct notice_table *notice_table, const char *name, uint64_t now_ms,
                       struct deque *pinnings)
{
    size_t cursor = 0;
    if (name)
        read_column(map_get(&notice_table->columns, key_of(name)), name, now_ms, pinnings);
    else
        for (const struct deque *column; (column = map_next(&notice_table->columns, &cursor));)
            read_column(column, NULL, now_ms, pinnings);
}

void notice_table_advance(struct notice_table *notice_table, struct outbox *outbox)
{
    if (!notice_table->count || !outbox_is_due(outbox, notice_table->sweep_ms))
        return;
    struct deque all = {0};
    notice_table_read(notice_table, NULL, 0, &all);
    notice_table->sweep_ms = NEVER;
    for (const struct pinning *pinning; (pinning = deque_pop_front(&all));)
        if (pinning->expires_ms <= outbox->now_ms)
            notice_table_unpin(notice_table, pinning->notice->name, pinning->notice->node);
        else
            notice_table->sweep_ms = MIN(notice_table->sweep_ms, pinning->expires_ms);
    deque_free(&all, NULL);
    notice_table->sweep_ms = MAX(notice_table->sweep_ms, outbox->now_ms + SWEEP_PAUSE_MS);
    if (notice_table->count)
        outbox_is_due(outbox, notice_table->sweep_ms);
}

void notice_table_free(struct notice_table *notice_table)
{
    map_free(&notice_table->columns, column_free);
}
