#include "core/directory/blob_source.h"

#include "base/buffer.h"
#include "core/directory/directory.h"
#include "core/overlay/overlay.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    LEAST_BYTES = 1 << 20,      /* that are worth a lookup */
    FEW_HOLDERS = 3,            /* whom a crowd would swamp, unless it queues */
    ONE_HOLDER_BYTES = 4 << 20, /* are not worth a second dial */
    MAX_PULLS = 3,
    POSTED_MS = 10 * 60 * 1000,
    LATE_LOOK_MS = 600,   /* by when a dead source has left the grid, and its row is posted again */
    MAX_FAILED_DIALS = 8, /* for one file */
    /* Where a firewall drops every dial, few files wait to find that out. */
    MAX_UNANSWERED = 2,
    NO_DIALS_MS = 5 * 60 * 1000,
};

enum phase { PHASE_CHOOSE, PHASE_PAUSE, PHASE_LOOK, PHASE_PULL, PHASE_OVER };

struct holder {
    uint64_t node;
    uint32_t depth;
    char *address;
};

struct search {
    struct blob_source *source;
    uint64_t id;
    struct buffer name; /* in the directory */
    uint8_t spread;     /* a byte of the hash, so that files differ in whom they try first */
    bool large;
    uint64_t origin;
    enum phase phase;
    uint64_t due_ms; /* when a pause ends */
    struct lookup *lookup;
    struct deque holders; /* to try, from the back */
    struct map tried;     /* a set of nodes */
    uint32_t depth;       /* 0 until it has had a source */
    uint32_t pulls;       /* from holders, that have not failed */
    uint32_t max_pulls;
    uint32_t failed_dials;
    /* What it has yet to do before it turns to the coordinator. */
    bool may_look, may_queue, may_look_late;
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

static void enter(struct search *search, enum phase phase)
{
    search->phase = phase;
    search->source->due_ms = 0;
}

static void add_holder(struct search *search, struct holder fields)
{
    struct holder *holder = alloc_zeroed(1, sizeof *holder);
    *holder = fields;
    deque_push_back(&search->holders, holder);
}

static void holder_free(void *pointer)
{
    free(((struct holder *)pointer)->address);
    free(pointer);
}

static void on_found(void *context, Wire__Notice *const *notices, size_t count)
{
    struct search *search = context;
    struct outbox *outbox = outbox_of(search);
    const uint64_t first = outbox->node ^ search->spread;
    for (size_t i = 0; i < count; i++) {
        const Wire__Notice *notice = notices[(first % count + i) % count];
        if (notice->value.len)
            add_holder(search, (struct holder){notice->node, notice->depth,
                                               alloc_bytes(notice->value.data, notice->value.len)});
    }
    search->lookup = NULL;
    enter(search, PHASE_CHOOSE);
    outbox_is_due(outbox, outbox->now_ms + 1); /* in case this step has advanced already */
}

/* Only the head of a queue turns to the few holders too. The rest follow the node ahead of them. */
static void on_queued(void *context, Wire__Notice *const *notices, size_t count)
{
    struct search *search = context;
    if (count && notices[0]->depth > 1)
        search->max_pulls = 1;
    on_found(context, notices, count);
}

/* Files leave half of a node's posts to its services. */
static void post(const struct search *search, uint32_t depth)
{
    struct directory *directory = search->source->directory;
    char *address = directory->outbox->overlay->address;
    if (!search->large || !address || directory->own.count >= DIRECTORY_MAX_POSTS / 2)
        return;
    Wire__Notice notice = WIRE__NOTICE__INIT;
    notice.name = search->name.data;
    notice.value = (ProtobufCBinaryData){strlen(address), (uint8_t *)address};
    notice.depth = depth;
    directory_post(directory, &notice, POSTED_MS);
}

static void take_depth(struct search *search, uint32_t of_source)
{
    if (!search->depth)
        post(search, search->depth = of_source + 1);
}

static void pull_from(struct search *search, uint64_t peer, const char *address)
{
    search->phase = PHASE_PULL;
    outbox_emit(outbox_of(search),
                &(struct effect){EFFECT_PULL, .pull = {search->id, peer, address}});
}

static struct blob_source_silence *silence_of(const struct search *search, uint64_t node)
{
    return node && node == search->origin ? &search->source->of_origins
                                          : &search->source->of_holders;
}

/* A node of 0 stands for any that the directory might name. */
static bool may_dial(const struct search *search, uint64_t node)
{
    const struct blob_source_silence *silence = silence_of(search, node);
    return search->failed_dials < MAX_FAILED_DIALS &&
           (silence->count < MAX_UNANSWERED ||
            outbox_of(search)->now_ms >= silence->last_ms + NO_DIALS_MS);
}

static bool may_follow(const struct search *search, const struct holder *holder)
{
    const uint64_t self = outbox_of(search)->node;
    return holder->node != self && !map_get(&search->tried, holder->node) &&
           may_dial(search, holder->node) &&
           (!search->depth || holder->depth < search->depth ||
            (holder->depth == search->depth && holder->node < self));
}

static void follow_holders(struct search *search)
{
    while (search->pulls < search->max_pulls && search->holders.count) {
        struct holder *holder = deque_pop_back(&search->holders);
        if (may_follow(search, holder)) {
            map_put(&search->tried, holder->node, search);
            take_depth(search, holder->depth);
            search->pulls++;
            pull_from(search, holder->node, holder->address);
        }
        holder_free(holder);
    }
}

static void look(struct search *search)
{
    struct directory *directory = search->source->directory;
    if (!search->depth) /* it has been evicted, if it was posted */
        directory_withdraw(directory, search->name.data);
    search->may_look = false;
    search->phase = PHASE_LOOK;
    search->lookup = directory_query(directory, search->name.data, on_found, search);
}

static void choose(struct search *search)
{
    struct directory *directory = search->source->directory;
    const bool may_search = search->large && may_dial(search, 0);
    if (may_search && !search->depth && search->may_look) {
        look(search);
        return;
    }
    if (may_search && !search->depth && search->may_queue && search->holders.count < FEW_HOLDERS &&
        directory->outbox->overlay->circuit_open) {
        search->may_queue = false;
        search->phase = PHASE_LOOK;
        search->lookup = directory_queue(directory, search->name.data, on_queued, search);
        return;
    }
    follow_holders(search);
    if (search->pulls) {
        search->phase = PHASE_PULL;
    } else if (may_search && search->may_look) {
        look(search);
    } else if (may_search && search->may_look_late) {
        search->may_look_late = false;
        search->phase = PHASE_PAUSE;
        search->due_ms = directory->outbox->now_ms + LATE_LOOK_MS;
    } else {
        take_depth(search, 0);
        pull_from(search, COORDINATOR_NODE, "");
    }
}

static void name_file(struct blob_source *source, const Wire__Blob *blob, struct buffer *name)
{
    const struct overlay *overlay = source->directory->outbox->overlay;
    if (overlay->circuit_open)
        source->parent = overlay->parent;
    buffer_add_text(name, "file:");
    /* Half, since a peer serves a file to whoever knows the whole of its hash. */
    for (size_t i = 0; i < (blob->hash.len + 1) / 2; i++)
        buffer_format(name, "%02x", blob->hash.data[i]);
    if (source->parent > COORDINATOR_NODE)
        buffer_format(name, "@%" PRIx64, source->parent);
}

void blob_source_want(struct blob_source *source, uint64_t id, const Wire__Blob *blob,
                      uint64_t origin)
{
    assert(blob->hash.len > 0 && !map_get(&source->by_id, id));
    struct search *search = alloc_zeroed(1, sizeof *search);
    *search = (struct search){.source = source,
                              .id = id,
                              .spread = blob->hash.data[0],
                              .large = blob->size >= LEAST_BYTES,
                              .origin = origin,
                              .max_pulls = blob->size > ONE_HOLDER_BYTES ? MAX_PULLS : 1,
                              .may_look = true,
                              .may_queue = true};
    name_file(source, blob, &search->name);
    map_put(&source->by_id, id, search);
    deque_push_back(&source->searches, search);
    const char *address = layout_address(&source->directory->layout, origin);
    if (address[0])
        add_holder(search, (struct holder){origin, 0, alloc_string(address)});
    enter(search, PHASE_CHOOSE);
}

void blob_source_holder_failed(struct blob_source *source, const struct holder_failure *failure)
{
    struct search *search = map_get(&source->by_id, failure->id);
    assert(search && search->pulls > 0);
    search->pulls--;
    search->may_look = true;
    if (failure->fault == HOLDER_BROKE_OFF)
        search->may_look_late = true;
    else
        search->failed_dials++;
    if (failure->fault == HOLDER_UNANSWERED) {
        struct blob_source_silence *silence = silence_of(search, failure->holder);
        *silence = (struct blob_source_silence){silence->count + 1, outbox_of(search)->now_ms};
    }
    enter(search, PHASE_CHOOSE);
}

void blob_source_end(struct blob_source *source, uint64_t id, bool stored)
{
    struct search *search = map_take(&source->by_id, id);
    assert(search);
    if (stored)
        post(search, 0);
    else if (search->depth)
        directory_withdraw(source->directory, search->name.data);
    const bool origin_alone = search->tried.count == 1 && map_get(&search->tried, search->origin);
    if (stored && search->pulls) /* so some dial was answered */
        silence_of(search, origin_alone ? search->origin : 0)->count = 0;
    directory_cancel(source->directory, search->lookup);
    search->lookup = NULL;
    enter(search, PHASE_OVER);
}

static void search_free(void *pointer)
{
    struct search *search = pointer;
    directory_cancel(search->source->directory, search->lookup);
    buffer_free(&search->name);
    deque_free(&search->holders, holder_free);
    map_free(&search->tried, NULL);
    free(search);
}

/* Returns when it next has work to do, unless an event comes first. */
static uint64_t advance(struct search *search)
{
    if (search->phase == PHASE_CHOOSE)
        choose(search);
    if (search->phase == PHASE_PAUSE && outbox_of(search)->now_ms >= search->due_ms)
        look(search);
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
