#include "core/directory/directory.h"

#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

enum {
    REPORTED_NAMES = DIRECTORY_MAX_REPORTED / 2,
    REPORT_MS = 2000,
    /* For those who have not heard of a new list, what came by the old one stays this long. */
    GRACE_MS = 2000,
};

void directory_init(struct directory *directory, struct outbox *outbox,
                    const struct coordinator *coordinator)
{
    *directory =
        (struct directory){outbox, .layout_publisher = {outbox, .coordinator = coordinator}};
}

void directory_count(struct directory *directory, const char *name, double posts, double queries)
{
    Wire__NameCount count = name_counts_key(name);
    count.posts = posts;
    count.queries = queries;
    name_counts_add(&directory->usage, &count, REPORTED_NAMES);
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
    deque_push_back(&directory->poster.news, proto_copy(&own));
    directory_count(directory, notice->name, 1, 0);
    outbox_is_due(directory->outbox, directory->outbox->now_ms + 1);
}

/* The clock may be stale between steps, so a lifetime starts when the notice is sent. */
bool directory_post(struct directory *directory, const Wire__Notice *notice, uint64_t lifetime_ms)
{
    if (!fits(notice) || directory->own.count + directory->poster.news.count >= DIRECTORY_MAX_POSTS)
        return false;
    Wire__Notice news = *notice;
    news.withdrawn = false;
    news.age_ms = lifetime_ms; /* until poster.c takes it */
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

void directory_tell_coordinator(struct directory *directory, Wire__Directory *word)
{
    directory->messages++;
    outbox_send(directory->outbox, COORDINATOR_NODE, MESSAGE(DIRECTORY, directory, word));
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
    Wire__Directory receipt = WIRE__DIRECTORY__INIT;
    receipt.kind = WIRE__DIRECTORY__KIND__RECEIPT;
    receipt.lookup = post->lookup;
    if (receipt.lookup)
        directory_send(directory, poster, &receipt);
}

/* A lookup that began before the new row had a notice may still be on its way here. */
static void retire(struct directory *directory, uint64_t poster, const Wire__Directory *word)
{
    for (size_t i = 0; i < word->n_notices; i++) {
        struct notice_entry *entry =
            notice_table_find(&directory->kept, word->notices[i]->name, poster);
        if (entry)
            notice_table_expire_by(&directory->kept, entry,
                                   directory->outbox->now_ms + DIRECTORY_PATIENCE_MS);
    }
}

static void answer(struct directory *directory, uint64_t asker, const Wire__Directory *query)
{
    Wire__Notice *notices[DIRECTORY_NOTICES_PER_MESSAGE];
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
    while (entries.count && reply.n_notices < DIRECTORY_NOTICES_PER_MESSAGE)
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

static void hear_layout(struct directory *directory, const Wire__Directory *word)
{
    struct layout *layout = &directory->layout;
    const bool new_members = layout_adopt(layout, word->layout, directory->outbox);
    const bool new_shapes = layout_add_shapes(layout, word->shapes);
    directory->messages++;
    if (new_members) {
        follow_layout(directory, &directory->kept, GRACE_MS);
        follow_layout(directory, &directory->layout_publisher.queues, DIRECTORY_EXPIRY_MS);
        overlay_prune(directory->outbox->overlay, &layout->places);
    }
    if (new_members || new_shapes)
        poster_follow(directory, new_members, word->shapes->settled);
    if (word->shapes->settled && layout->shapes.count > 1) {
        poster_retire(directory);
        layout_settle(layout);
    }
}

static void hear_member(struct directory *directory, uint64_t member, const Wire__Directory *word)
{
    if (word->kind == WIRE__DIRECTORY__KIND__POST)
        keep(directory, member, word);
    else if (word->kind == WIRE__DIRECTORY__KIND__RETIRE)
        retire(directory, member, word);
    else if (word->kind == WIRE__DIRECTORY__KIND__RECEIPT)
        poster_hear_receipt(&directory->poster, word);
    else if (word->kind == WIRE__DIRECTORY__KIND__ANSWER)
        lookup_hear(directory, word);
    else
        answer(directory, member, word);
}

bool directory_receive(struct directory *directory, const Wire__Message *message)
{
    const uint64_t self = directory->outbox->node;
    if (message->body_case == WIRE__MESSAGE__BODY_HELLO && self == COORDINATOR_NODE)
        layout_publisher_hear_hello(&directory->layout_publisher, message->from, message->hello);
    if (message->body_case != WIRE__MESSAGE__BODY_DIRECTORY)
        return false;
    const Wire__Directory *word = message->directory;
    switch (word->kind) {
    case WIRE__DIRECTORY__KIND__LAYOUT:
        if (message->from == COORDINATOR_NODE && layout_accepts(&directory->layout, word))
            hear_layout(directory, word);
        break;
    case WIRE__DIRECTORY__KIND__USAGE:
        layout_publisher_hear_usage(&directory->layout_publisher, message->from, word);
        break;
    case WIRE__DIRECTORY__KIND__READY:
        layout_publisher_hear_ready(&directory->layout_publisher, message->from, word);
        break;
    case WIRE__DIRECTORY__KIND__OFFER:
    case WIRE__DIRECTORY__KIND__FIND:
    case WIRE__DIRECTORY__KIND__GRID:
    case WIRE__DIRECTORY__KIND__WITHDRAW:
        services_hear(directory, message->from, word);
        break;
    default: /* A client is no member, and has no channel. */
        if (message->way == WIRE__MESSAGE__WAY__CHANNEL || message->from == self)
            hear_member(directory, message->from, word);
    }
    return true;
}

static void report_usage(struct directory *directory)
{
    Wire__NameCount *counts[DIRECTORY_MAX_REPORTED];
    Wire__Directory usage = WIRE__DIRECTORY__INIT;
    usage.kind = WIRE__DIRECTORY__KIND__USAGE;
    usage.counts = counts;
    name_counts_trim(&directory->usage, REPORTED_NAMES);
    struct deque list = name_counts_list(&directory->usage);
    while (list.count && usage.n_counts < DIRECTORY_MAX_REPORTED)
        counts[usage.n_counts++] = deque_pop_front(&list);
    deque_free(&list, NULL);
    directory_tell_coordinator(directory, &usage);
    name_counts_free(&directory->usage);
    directory->report_ms = directory->outbox->now_ms + REPORT_MS;
}

void directory_advance(struct directory *directory)
{
    struct outbox *outbox = directory->outbox;
    if (outbox->node == COORDINATOR_NODE)
        layout_publisher_advance(&directory->layout_publisher);
    layout_dial_peers(&directory->layout, outbox);
    poster_advance(directory);
    lookup_advance_all(directory);
    notice_table_advance(&directory->kept, outbox);
    const bool heard = outbox->node == COORDINATOR_NODE || outbox->overlay->circuit_open;
    if (directory->usage.by_key.count && heard && outbox_is_due(outbox, directory->report_ms))
        report_usage(directory);
}

void directory_free(struct directory *directory)
{
    map_free(&directory->callers, services_free);
    layout_free(&directory->layout);
    layout_publisher_free(&directory->layout_publisher);
    notice_table_free(&directory->own);
    notice_table_free(&directory->kept);
    name_counts_free(&directory->usage);
    deque_free(&directory->poster.news, proto_free);
    deque_free(&directory->lookups, lookup_free);
}
