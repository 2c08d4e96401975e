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

void board_hasten(struct board *board, struct pinning *pinning, uint64_t expires_ms)
{
    pinning->expires_ms = MIN(pinning->expires_ms, expires_ms);
    board->sweep_ms = MIN(board->sweep_ms, expires_ms);
}

struct pinning *board_pin(struct board *board, const Wire__Notice *notice, uint64_t now_ms,
                          uint64_t expires_ms)
{
    struct deque *column = map_get(&board->columns, key_of(notice->name));
    struct pinning *pinning = find(column, notice->name, notice->node);
    if (!pinning && board->count >= BOARD_MAX_NOTICES)
        return NULL;
    if (!column)
        map_put(&board->columns, key_of(notice->name), column = alloc_zeroed(1, sizeof *column));
    if (!pinning) {
        deque_push_back(column, pinning = alloc_zeroed(1, sizeof *pinning));
        if (board->count++ == 0)
            board->sweep_ms = NEVER;
    }
    proto_free(pinning->notice);
    *pinning = (struct pinning){proto_copy(notice), now_ms - notice->age_ms, .expires_ms = NEVER};
    board_hasten(board, pinning, expires_ms);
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

bool board_unpin(struct board *board, const char *name, uint64_t node)
{
    const uint64_t key = key_of(name);
    struct deque *column = map_get(&board->columns, key);
    struct pinning *pinning = find(column, name, node);
    if (!pinning)
        return false;
    deque_remove(column, pinning);
    pinning_free(pinning);
    board->count--;
    if (!column->count)
        column_free(map_take(&board->columns, key));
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

void board_read(const struct board *board, const char *name, uint64_t now_ms,
                struct deque *pinnings)
{
    size_t cursor = 0;
    if (name)
        read_column(map_get(&board->columns, key_of(name)), name, now_ms, pinnings);
    else
        for (const struct deque *column; (column = map_next(&board->columns, &cursor));)
            read_column(column, NULL, now_ms, pinnings);
}

void board_advance(struct board *board, struct outbox *outbox)
{
    if (!board->count || !outbox_is_due(outbox, board->sweep_ms))
        return;
    struct deque all = {0};
    board_read(board, NULL, 0, &all);
    board->sweep_ms = NEVER;
    for (const struct pinning *pinning; (pinning = deque_pop_front(&all));)
        if (pinning->expires_ms <= outbox->now_ms)
            board_unpin(board, pinning->notice->name, pinning->notice->node);
        else
            board->sweep_ms = MIN(board->sweep_ms, pinning->expires_ms);
    deque_free(&all, NULL);
    board->sweep_ms = MAX(board->sweep_ms, outbox->now_ms + SWEEP_PAUSE_MS);
    if (board->count)
        outbox_is_due(outbox, board->sweep_ms);
}

void board_free(struct board *board)
{
    map_free(&board->columns, column_free);
}
