#include "core/directory/poster.h"

#include "core/directory/directory.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

/* The notices that are bound for one member. */
struct batch {
    uint64_t member;
    Wire__Notice **notices;
    size_t count;
};

static void send_batch(struct directory *directory, struct batch *batch, Wire__Directory word)
{
    if (!batch->count)
        return;
    word.notices = batch->notices;
    word.n_notices = batch->count;
    directory->poster.receipts += word.lookup != 0;
    directory_send(directory, batch->member, &word);
    batch->count = 0;
}

/* Each name has a row of its own, so notices are gathered by member. Empties notices, without
 * freeing them. Until there is a layout, nothing is sent. */
static void send_to_rows(struct directory *directory, struct deque *notices, enum layout_set rows,
                         uint64_t round)
{
    struct layout *layout = &directory->layout;
    Wire__Directory word = WIRE__DIRECTORY__INIT;
    word.kind =
        rows == LAYOUT_ROW_LOST ? WIRE__DIRECTORY__KIND__RETIRE : WIRE__DIRECTORY__KIND__POST;
    word.epoch = layout->list ? layout->list->epoch : 0;
    word.lookup = round;
    const size_t room = MIN(notices->count, DIRECTORY_NOTICES_PER_MESSAGE);
    struct map batches = {0};
    for (Wire__Notice *notice; layout->list && (notice = deque_pop_front(notices));)
        for (uint32_t i = 0, size = layout_pick(layout, rows, notice->name, 0); i < size; i++) {
            const uint64_t member = layout_picked(layout, i);
            struct batch *batch = map_get(&batches, member);
            if (!batch) {
                map_put(&batches, member, batch = alloc_zeroed(1, sizeof *batch));
                *batch =
                    (struct batch){member, .notices = alloc_zeroed(room, sizeof(Wire__Notice *))};
            }
            batch->notices[batch->count++] = notice;
            if (batch->count == room)
                send_batch(directory, batch, word);
        }
    size_t cursor = 0;
    for (struct batch *batch; (batch = map_next(&batches, &cursor)); free(batch->notices))
        send_batch(directory, batch, word);
    map_free(&batches, free);
    deque_free(notices, NULL);
}

static struct deque own_notices(const struct directory *directory)
{
    struct deque notices = {0};
    notice_table_read(&directory->own, NULL, directory->outbox->now_ms, &notices);
    for (size_t i = 0; i < notices.count; i++)
        deque_set(&notices, i, ((struct notice_entry *)deque_at(&notices, i))->notice);
    return notices;
}

/* A channel may lose a post or its receipt, so each renewal asks for those that are owed anew. */
static void post_again(struct directory *directory, enum layout_set rows)
{
    struct poster *poster = &directory->poster;
    struct deque notices = own_notices(directory);
    poster->receipts = 0;
    poster->round++;
    send_to_rows(directory, &notices, rows, poster->owes_ready ? poster->round : 0);
    if (rows == LAYOUT_ROW)
        poster->renew_ms = directory->outbox->now_ms + DIRECTORY_RENEW_MS;
}

void poster_follow(struct directory *directory, bool new_members, bool settled)
{
    directory->poster.owes_ready = !settled;
    post_again(directory, new_members ? LAYOUT_ROW : LAYOUT_ROW_GAINED);
}

void poster_retire(struct directory *directory)
{
    struct deque notices = own_notices(directory);
    send_to_rows(directory, &notices, LAYOUT_ROW_LOST, 0);
}

void poster_hear_receipt(struct poster *poster, const Wire__Directory *receipt)
{
    if (receipt->lookup == poster->round && poster->receipts)
        poster->receipts--;
}

static void take_news(struct directory *directory)
{
    struct poster *poster = &directory->poster;
    const uint64_t now_ms = directory->outbox->now_ms;
    struct deque changes = {0};
    if (!directory->own.count)
        poster->renew_ms = now_ms + DIRECTORY_RENEW_MS;
    for (size_t i = 0; i < poster->news.count; i++) {
        Wire__Notice *notice = deque_at(&poster->news, i);
        const uint64_t expires_ms = notice->age_ms ? now_ms + notice->age_ms : NEVER;
        notice->age_ms = 0;
        if (notice->withdrawn
                ? notice_table_remove(&directory->own, notice->name, notice->node)
                : notice_table_put(&directory->own, notice, now_ms, expires_ms) != NULL)
            deque_push_back(&changes, notice);
    }
    send_to_rows(directory, &changes, LAYOUT_ROW, 0);
    deque_free(&poster->news, proto_free);
}

/* Notices that are renewed together share their messages. */
static void renew(struct directory *directory)
{
    struct deque notices = own_notices(directory);
    for (size_t i = 0; i < notices.count; i++)
        directory_count(directory, ((Wire__Notice *)deque_at(&notices, i))->name,
                        1 / (double)MIN(notices.count, DIRECTORY_NOTICES_PER_MESSAGE), 0);
    deque_free(&notices, NULL);
    post_again(directory, LAYOUT_ROW);
}

void poster_advance(struct directory *directory)
{
    struct poster *poster = &directory->poster;
    struct outbox *outbox = directory->outbox;
    if (poster->news.count)
        take_news(directory);
    notice_table_advance(&directory->own, outbox);
    if (directory->own.count && outbox_is_due(outbox, poster->renew_ms)) {
        renew(directory);
        outbox_is_due(outbox, poster->renew_ms);
    }
    /* If the circuit loses this, a new list follows, and asks for it again. */
    if (poster->owes_ready && (!poster->receipts || !directory->own.count)) {
        Wire__Directory ready = WIRE__DIRECTORY__INIT;
        ready.kind = WIRE__DIRECTORY__KIND__READY;
        ready.epoch = directory->layout.list->epoch;
        ready.lookup = layout_version(&directory->layout);
        directory_tell_coordinator(directory, &ready);
        poster->owes_ready = false;
    }
}
