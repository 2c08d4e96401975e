#include "core/directory/blob_source.h"

#include "base/buffer.h"
#include "core/directory/directory.h"
#include "core/overlay/overlay.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    LEAST_BYTES = 1 << 20, /* that are worth a lookup */
    FEW_HOLDERS = 3,       /* whom a crowd would swamp, unless it queues */
    POSTED_MS = 10 * 60 * 1000,
    POLL_MS = 10,
    DIAL_MS = 4000,
    SECOND_LOOK_MS = 600, /* by when a dead source has left the grid, and its row is posted again */
    /* Where a firewall drops every dial, few files wait to find that out. */
    MAX_UNANSWERED = 2,
    NO_DIALS_MS = 5 * 60 * 1000,
};

enum phase { PHASE_CHOOSE, PHASE_PAUSE, PHASE_LOOK, PHASE_DIAL, PHASE_PULL, PHASE_OVER };

struct holder {
    uint64_t node;
    uint32_t depth;
};

struct search {
    struct blob_source *source;
    uint64_t id;
    struct buffer name; /* in the directory */
    uint8_t spread;     /* a byte of the hash, so that files differ in whom they try first */
    bool large;
    enum phase phase;
    uint64_t due_ms; /* when a pause or a dial ends */
    struct lookup *lookup;
    struct deque holders; /* to try, from the back */
    struct map tried;     /* a set of nodes */
    uint64_t peer;        /* the holder that it follows */
    uint32_t depth;       /* 0 until it has had a source */
    uint32_t looks;       /* since it last had one */
    bool queued;
};

bool blob_source_applies(uint64_t size, uint64_t origin)
{
    return origin ? origin != COORDINATOR_NODE : size >= LEAST_BYTES;
}

void blob_source_init(struct blob_source *source, struct directory *directory)
{
    *source = (struct blob_source){.directory = directory, .due_ms = NEVER};
}

static struct outbox *outbox_of(const struct search *search)
{
    return search->source->directory->outbox;
}

static void enter(struct search *search, enum phase phase, uint64_t for_ms)
{
    search->phase = phase;
    search->due_ms = outbox_of(search)->now_ms + for_ms;
    search->source->due_ms = 0;
}

static void add_holder(struct search *search, uint64_t node, uint32_t depth)
{
    struct holder *holder = alloc_zeroed(1, sizeof *holder);
    *holder = (struct holder){node, depth};
    deque_push_back(&search->holders, holder);
}

static void on_found(void *context, Wire__Notice *const *notices, size_t count)
{
    struct search *search = context;
    struct outbox *outbox = outbox_of(search);
    const uint64_t first = outbox->node ^ search->spread;
    for (size_t i = 0; i < count; i++) {
        const Wire__Notice *notice = notices[(first % count + i) % count];
        add_holder(search, notice->node, notice->depth);
    }
    search->lookup = NULL;
    enter(search, PHASE_CHOOSE, 0);
    outbox_is_due(outbox, outbox->now_ms + 1); /* in case this step has advanced already */
}

/* Files leave half of a node's posts to its services. */
static void post(const struct search *search, uint32_t depth)
{
    struct directory *directory = search->source->directory;
    Wire__Notice notice = WIRE__NOTICE__INIT;
    notice.name = search->name.data;
    notice.depth = depth;
    if (search->large && directory->outbox->overlay->address &&
        directory->own.count < DIRECTORY_MAX_POSTS / 2)
        directory_post(directory, &notice, POSTED_MS);
}

static void take_depth(struct search *search, uint32_t of_source)
{
    if (!search->depth)
        post(search, search->depth = of_source + 1);
}

static void pull_from(struct search *search, uint64_t peer)
{
    search->phase = PHASE_PULL;
    outbox_emit(outbox_of(search), &(struct effect){EFFECT_PULL, .pull = {search->id, peer}});
}

static bool may_follow(const struct search *search, const struct holder *holder)
{
    const uint64_t self = outbox_of(search)->node;
    return holder->node != self && !map_get(&search->tried, holder->node) &&
           (!search->depth || holder->depth < search->depth ||
            (holder->depth == search->depth && holder->node < self));
}

static void choose(struct search *search)
{
    struct directory *directory = search->source->directory;
    if (search->large && search->looks && !search->queued && !search->depth &&
        search->holders.count < FEW_HOLDERS && directory->outbox->overlay->circuit_open) {
        search->queued = true;
        search->phase = PHASE_LOOK;
        search->lookup = directory_queue(directory, search->name.data, on_found, search);
        return;
    }
    for (struct holder *holder; (holder = deque_pop_back(&search->holders)); free(holder))
        if (may_follow(search, holder)) {
            map_put(&search->tried, search->peer = holder->node, search);
            take_depth(search, holder->depth);
            enter(search, PHASE_DIAL, DIAL_MS);
            free(holder);
            return;
        }
    if (search->large && search->looks < (search->depth ? 2U : 1U)) {
        enter(search, PHASE_PAUSE, search->looks ? SECOND_LOOK_MS : 0);
    } else {
        take_depth(search, 0);
        pull_from(search, COORDINATOR_NODE);
    }
}

static void look(struct search *search)
{
    struct directory *directory = search->source->directory;
    if (!search->depth) /* it has been evicted, if it was posted */
        directory_withdraw(directory, search->name.data);
    search->looks++;
    search->phase = PHASE_LOOK;
    search->lookup = directory_query(directory, search->name.data, on_found, search);
}

static void dial(struct search *search)
{
    struct blob_source *source = search->source;
    struct outbox *outbox = outbox_of(search);
    const char *address = layout_address(&source->directory->layout, search->peer);
    if (map_get(&outbox->overlay->neighbours, search->peer)) {
        source->unanswered = search->looks = 0;
        deque_free(&search->holders, free);
        pull_from(search, search->peer);
    } else if (outbox->now_ms >= search->due_ms) {
        source->unanswered++;
        source->unanswered_ms = outbox->now_ms;
        enter(search, PHASE_CHOOSE, 0);
    } else if (!address[0] || (source->unanswered >= MAX_UNANSWERED &&
                               outbox->now_ms < source->unanswered_ms + NO_DIALS_MS)) {
        enter(search, PHASE_CHOOSE, 0);
    } else {
        outbox_emit(outbox, &(struct effect){EFFECT_DIAL_HOLDER, .dial = {search->peer, address}});
    }
}

void blob_source_want(struct blob_source *source, uint64_t id, const Wire__Blob *blob,
                      uint64_t origin)
{
    struct search *search = map_get(&source->by_id, id);
    if (!search) {
        assert(blob->hash.len > 0);
        search = alloc_zeroed(1, sizeof *search);
        *search = (struct search){.source = source,
                                  .id = id,
                                  .spread = blob->hash.data[0],
                                  .large = blob->size >= LEAST_BYTES};
        buffer_add_text(&search->name, "file:");
        /* Half, since a peer serves a file to whoever knows the whole of its hash. */
        for (size_t i = 0; i < (blob->hash.len + 1) / 2; i++)
            buffer_format(&search->name, "%02x", blob->hash.data[i]);
        map_put(&source->by_id, id, search);
        deque_push_back(&source->searches, search);
    }
    if (origin)
        add_holder(search, origin, 0);
    if (!search->lookup) /* or its answer will lead there */
        enter(search, PHASE_CHOOSE, 0);
}

void blob_source_dial_failed(struct blob_source *source, uint64_t peer)
{
    for (size_t i = 0; i < source->searches.count; i++) {
        struct search *search = deque_at(&source->searches, i);
        if (search->phase == PHASE_DIAL && search->peer == peer)
            enter(search, PHASE_CHOOSE, 0);
    }
}

void blob_source_end(struct blob_source *source, uint64_t id, bool stored)
{
    struct search *search = map_take(&source->by_id, id);
    assert(search);
    if (stored)
        post(search, 0);
    else if (search->depth)
        directory_withdraw(source->directory, search->name.data);
    directory_cancel(source->directory, search->lookup);
    search->lookup = NULL;
    enter(search, PHASE_OVER, 0);
}

static void search_free(void *pointer)
{
    struct search *search = pointer;
    directory_cancel(search->source->directory, search->lookup);
    buffer_free(&search->name);
    deque_free(&search->holders, free);
    map_free(&search->tried, NULL);
    free(search);
}

/* Returns when it next has work to do, unless an event comes first. */
static uint64_t advance(struct search *search)
{
    const uint64_t now_ms = outbox_of(search)->now_ms;
    do {
        if (search->phase == PHASE_CHOOSE)
            choose(search);
        if (search->phase == PHASE_PAUSE && now_ms >= search->due_ms)
            look(search);
        if (search->phase == PHASE_DIAL)
            dial(search);
    } while (search->phase == PHASE_CHOOSE);
    if (search->phase == PHASE_DIAL)
        return now_ms + POLL_MS;
    return search->phase == PHASE_PAUSE ? search->due_ms : NEVER;
}

void blob_source_advance(struct blob_source *source)
{
    if (!outbox_is_due(source->directory->outbox, source->due_ms))
        return;
    uint64_t due_ms = NEVER;
    for (size_t left = source->searches.count; left > 0; left--) {
        struct search *search = deque_pop_front(&source->searches);
        if (search->phase == PHASE_OVER) {
            search_free(search);
            continue;
        }
        deque_push_back(&source->searches, search);
        const uint64_t next_ms = advance(search);
        due_ms = MIN(due_ms, next_ms);
    }
    assert(source->searches.count == source->by_id.count);
    source->due_ms = due_ms;
    outbox_is_due(source->directory->outbox, due_ms);
}

void blob_source_free(struct blob_source *source)
{
    deque_free(&source->searches, search_free);
    map_free(&source->by_id, NULL);
}
