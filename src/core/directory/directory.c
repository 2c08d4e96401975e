#include "core/directory/directory.h"

#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    NOTICES_PER_MESSAGE = 256,
    REPORT_MS = 2000,
    /* For those who have not heard of a new layout, what came by the old one stays this long. */
    GRACE_MS = 2000,
};

void directory_init(struct directory *directory, struct outbox *outbox,
                    const struct coordinator *coordinator)
{
    *directory = (struct directory){outbox, .layout_publisher = {outbox, coordinator, .ratio = 1}};
}

static bool fits(const Wire__Notice *notice)
{
    return strlen(notice->name) <= DIRECTORY_MAX_NAME_BYTES &&
           notice->value.len <= DIRECTORY_MAX_VALUE_BYTES;
}

static void add_news(struct directory *directory, const Wire__Notice *notice)
{
    Wire__Notice own = *notice;
    own.node = directory->outbox->node;
    deque_push_back(&directory->news, proto_copy(&own));
    directory->posts++;
    outbox_is_due(directory->outbox, directory->outbox->now_ms + 1);
}

/* The clock may be stale between steps, so a lifetime starts when the notice is sent. */
bool directory_post(struct directory *directory, const Wire__Notice *notice, uint64_t lifetime_ms)
{
    if (!fits(notice) || directory->own.count + directory->news.count >= DIRECTORY_MAX_POSTS)
        return false;
    Wire__Notice news = *notice;
    news.withdrawn = false;
    news.age_ms = lifetime_ms; /* until take_news() */
    add_news(directory, &news);
    return true;
}

void directory_withdraw(struct directory *directory, const char *name)
{
    Wire__Notice notice = WIRE__NOTICE__INIT;
    notice.name = proto_borrow(name);
    notice.withdrawn = true;
    add_news(directory, &notice);
}

void directory_send(struct directory *directory, uint64_t member, Wire__Directory *word)
{
    directory->messages++;
    overlay_send(directory->outbox->overlay, member, MESSAGE(DIRECTORY, directory, word));
}

/* Empties notices, without freeing them. Until there is a layout, nothing is sent. */
static void send_to_row(struct directory *directory, struct deque *notices)
{
    struct layout *layout = &directory->layout;
    const uint32_t size = layout->list ? layout_pick(layout, LAYOUT_ROW, 0) : 0;
    while (notices->count) {
        Wire__Notice *coordinator[NOTICES_PER_MESSAGE];
        Wire__Directory post = WIRE__DIRECTORY__INIT;
        post.epoch = size ? layout->list->epoch : 0;
        post.notices = coordinator;
        while (notices->count && post.n_notices < NOTICES_PER_MESSAGE)
            coordinator[post.n_notices++] = deque_pop_front(notices);
        for (uint32_t i = 0; i < size; i++)
            directory_send(directory, layout_picked(layout, i), &post);
    }
    deque_free(notices, NULL);
}

static void take_news(struct directory *directory)
{
    const uint64_t now_ms = directory->outbox->now_ms;
    struct deque changes = {0};
    if (!directory->own.count)
        directory->renew_ms = now_ms + DIRECTORY_RENEW_MS;
    for (size_t i = 0; i < directory->news.count; i++) {
        Wire__Notice *notice = deque_at(&directory->news, i);
        const uint64_t expires_ms = notice->age_ms ? now_ms + notice->age_ms : NEVER;
        notice->age_ms = 0;
        if (notice->withdrawn
                ? notice_table_remove(&directory->own, notice->name, notice->node)
                : notice_table_put(&directory->own, notice, now_ms, expires_ms) != NULL)
            deque_push_back(&changes, notice);
    }
    send_to_row(directory, &changes);
    deque_free(&directory->news, proto_free);
}

static void post_all_again(struct directory *directory)
{
    struct deque entries = {0}, notices = {0};
    notice_table_read(&directory->own, NULL, directory->outbox->now_ms, &entries);
    for (size_t i = 0; i < entries.count; i++)
        deque_push_back(&notices, ((struct notice_entry *)deque_at(&entries, i))->notice);
    deque_free(&entries, NULL);
    send_to_row(directory, &notices);
    directory->renew_ms = directory->outbox->now_ms + DIRECTORY_RENEW_MS;
}

static void keep(struct directory *directory, uint64_t poster, const Wire__Directory *post)
{
    const uint64_t now_ms = directory->outbox->now_ms;
    for (size_t i = 0; i < post->n_notices; i++) {
        const Wire__Notice *notice = post->notices[i];
        struct notice_entry *entry = NULL;
        if (notice->withdrawn)
            notice_table_remove(&directory->kept, notice->name, poster);
        else if (notice->node == poster && fits(notice))
            entry =
                notice_table_put(&directory->kept, notice, now_ms, now_ms + DIRECTORY_EXPIRY_MS);
        if (entry)
            entry->epoch = post->epoch;
    }
}

static void answer(struct directory *directory, uint64_t asker, const Wire__Directory *query)
{
    Wire__Notice *notices[NOTICES_PER_MESSAGE];
    Wire__Directory reply = WIRE__DIRECTORY__INIT;
    reply.kind = WIRE__DIRECTORY__KIND__ANSWER;
    reply.lookup = query->lookup;
    reply.round = query->round;
    reply.notices = notices;
    struct deque entries = {0};
    if (query->kind == WIRE__DIRECTORY__KIND__QUERY)
        notice_table_read(&directory->kept, query->name, directory->outbox->now_ms, &entries);
    else if (strlen(query->name) <= DIRECTORY_MAX_NAME_BYTES)
        reply.n_notices = !!(
            notices[0] = layout_publisher_queue(&directory->layout_publisher, asker, query->name));
    while (entries.count && reply.n_notices < NOTICES_PER_MESSAGE)
        notices[reply.n_notices++] = ((struct notice_entry *)deque_pop_back(&entries))->notice;
    deque_free(&entries, NULL);
    directory_send(directory, asker, &reply);
}

static void follow_layout(struct directory *directory, struct notice_table *notice_table,
                          uint64_t grace_ms)
{
    const uint64_t now_ms = directory->outbox->now_ms;
    struct deque entries = {0};
    notice_table_read(notice_table, NULL, now_ms, &entries);
    for (struct notice_entry *entry; (entry = deque_pop_front(&entries));)
        if (entry->epoch != directory->layout.list->epoch)
            notice_table_expire_by(notice_table, entry,
                                   now_ms + layout_has(&directory->layout, entry->notice->node) *
                                                grace_ms);
    deque_free(&entries, NULL);
}

bool directory_receive(struct directory *directory, const Wire__Message *message)
{
    const uint64_t self = directory->outbox->node;
    if (message->body_case == WIRE__MESSAGE__BODY_HELLO && self == COORDINATOR_NODE)
        layout_publisher_hear_hello(&directory->layout_publisher, message->hello);
    if (message->body_case != WIRE__MESSAGE__BODY_DIRECTORY)
        return false;
    const Wire__Directory *word = message->directory;
    if (word->kind == WIRE__DIRECTORY__KIND__LAYOUT) {
        if (message->from == COORDINATOR_NODE &&
            layout_adopt(&directory->layout, word->layout, directory->outbox)) {
            follow_layout(directory, &directory->kept, GRACE_MS);
            follow_layout(directory, &directory->layout_publisher.queues, DIRECTORY_EXPIRY_MS);
            post_all_again(directory);
            overlay_prune(directory->outbox->overlay, &directory->layout.places);
        }
    } else if (word->kind == WIRE__DIRECTORY__KIND__USAGE) {
        layout_publisher_hear_usage(&directory->layout_publisher, message->from, word);
    } else if (word->kind == WIRE__DIRECTORY__KIND__OFFER ||
               word->kind == WIRE__DIRECTORY__KIND__FIND) {
        services_hear(directory, message->from, word);
    } else if (message->way != WIRE__MESSAGE__WAY__CHANNEL && message->from != self) {
        return true; /* a client, which is no member */
    } else if (word->kind == WIRE__DIRECTORY__KIND__POST) {
        keep(directory, message->from, word);
    } else if (word->kind == WIRE__DIRECTORY__KIND__ANSWER) {
        lookup_hear(directory, word);
    } else {
        answer(directory, message->from, word);
    }
    return true;
}

static void report_usage(struct directory *directory)
{
    Wire__Directory usage = WIRE__DIRECTORY__INIT;
    usage.kind = WIRE__DIRECTORY__KIND__USAGE;
    usage.posts = directory->posts;
    usage.queries = directory->queries;
    outbox_send(directory->outbox, COORDINATOR_NODE, MESSAGE(DIRECTORY, directory, &usage));
    directory->posts = directory->queries = 0;
    directory->report_ms = directory->outbox->now_ms + REPORT_MS;
}

void directory_advance(struct directory *directory)
{
    struct outbox *outbox = directory->outbox;
    if (outbox->node == COORDINATOR_NODE)
        layout_publisher_advance(&directory->layout_publisher);
    layout_dial_peers(&directory->layout, outbox);
    if (directory->news.count)
        take_news(directory);
    lookup_advance_all(directory);
    notice_table_advance(&directory->own, outbox);
    notice_table_advance(&directory->kept, outbox);
    if (directory->own.count && outbox_is_due(outbox, directory->renew_ms)) {
        directory->posts += (uint32_t)howmany(directory->own.count, NOTICES_PER_MESSAGE);
        post_all_again(directory);
        outbox_is_due(outbox, directory->renew_ms);
    }
    const bool heard = outbox->node == COORDINATOR_NODE || outbox->overlay->circuit_open;
    if ((directory->posts || directory->queries) && heard &&
        outbox_is_due(outbox, directory->report_ms))
        report_usage(directory);
}

void directory_free(struct directory *directory)
{
    map_free(&directory->callers, services_free);
    layout_free(&directory->layout);
    notice_table_free(&directory->layout_publisher.queues);
    notice_table_free(&directory->own);
    notice_table_free(&directory->kept);
    deque_free(&directory->news, proto_free);
    deque_free(&directory->lookups, lookup_free);
}
