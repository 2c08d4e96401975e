/* A node takes its depth from its first source, and keeps it. When a source fails, it follows only
 * nodes before it in the order of (depth, id), so none waits for itself. Of the orphans of one
 * source, then, only the first has nobody to follow, and turns to the coordinator. */
#include "node/net/peer_fetch.h"

#include "core/directory/directory.h"
#include "core/overlay/overlay.h"
#include "host/clock.h"
#include "node/net/mesh_state.h"
#include "node/net/peers.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    LEAST_BYTES = 1 << 20, /* that are worth a lookup */
    FEW_HOLDERS = 3,       /* whom a crowd would swamp, unless it queues */
    POSTED_MS = 10 * 60 * 1000,
    POLL_MS = 10,
    DIAL_MS = 4000,
    SECOND_LOOK_MS = 600, /* by when a dead source has left the grid, and its row is posted again */
    /* Where a firewall drops every dial, few files wait to find that out. */
    MAX_STRIKES = 2,
    STRIKE_MS = 5 * 60 * 1000,
};

enum phase { PHASE_CHOOSE, PHASE_PAUSE, PHASE_LOOK, PHASE_DIAL, PHASE_PULL, PHASE_OVER };

struct holder {
    uint64_t node;
    uint32_t depth;
};

struct quest {
    struct blob_key key;
    struct peer_fetch *peer_fetch;
    enum phase phase;
    uint64_t due_ms;
    struct lookup *lookup;
    struct deque holders; /* to try, from the back */
    struct map tried;     /* a set of nodes */
    uint64_t source;
    uint32_t depth; /* 0 until it has had a source */
    uint32_t looks; /* since it last had one */
    bool queued;
};

struct title {
    char text[sizeof "file:" + sizeof(struct blob_name)];
};

static struct title title_of(const struct quest *quest)
{
    struct title title;
    snprintf(title.text, sizeof title.text, "file:%s", blob_name(&quest->key.blob).text);
    return title;
}

static struct directory *directory_of(const struct quest *quest)
{
    return node_directory(quest->peer_fetch->mesh->node);
}

static bool is_large(const struct blob *blob)
{
    return blob->size >= LEAST_BYTES;
}

static void on_timer(uv_timer_t *timer);

static void enter(struct quest *quest, enum phase phase, uint64_t for_ms)
{
    quest->phase = phase;
    quest->due_ms = clock_steady_ms() + for_ms;
    uv_timer_start(&quest->peer_fetch->timer, on_timer, 0, 0);
}

static void add_holder(struct quest *quest, uint64_t node, uint32_t depth)
{
    struct holder *holder = alloc_zeroed(1, sizeof *holder);
    *holder = (struct holder){node, depth};
    deque_push_back(&quest->holders, holder);
}

static void on_found(void *context, Wire__Notice *const *notices, size_t count)
{
    struct quest *quest = context;
    const uint64_t first = directory_of(quest)->outbox->node ^ quest->key.blob.hash[0];
    for (size_t i = 0; i < count; i++) {
        const Wire__Notice *notice = notices[(first % count + i) % count];
        add_holder(quest, notice->node, notice->depth);
    }
    quest->lookup = NULL;
    enter(quest, PHASE_CHOOSE, 0);
}

/* Files leave half of a node's posts to its services. */
static void post(const struct quest *quest, uint32_t depth)
{
    struct directory *directory = directory_of(quest);
    struct title title = title_of(quest);
    Wire__Notice notice = WIRE__NOTICE__INIT;
    notice.name = title.text;
    notice.depth = depth;
    if (is_large(&quest->key.blob) && directory->outbox->overlay->address &&
        directory->own.count < DIRECTORY_MAX_POSTS / 2)
        directory_post(directory, &notice, POSTED_MS);
}

static void take_depth(struct quest *quest, uint32_t of_source)
{
    if (!quest->depth)
        post(quest, quest->depth = of_source + 1);
}

static void pull_from(struct quest *quest, uint64_t peer)
{
    quest->phase = PHASE_PULL;
    blob_transfer_guide(peers_blob_transfer(node_peers(quest->peer_fetch->mesh->node)),
                        &quest->key.blob, peer);
}

static bool may_follow(const struct quest *quest, const struct holder *holder)
{
    const uint64_t self = directory_of(quest)->outbox->node;
    return holder->node != self && !map_get(&quest->tried, holder->node) &&
           (!quest->depth || holder->depth < quest->depth ||
            (holder->depth == quest->depth && holder->node < self));
}

static void choose(struct quest *quest)
{
    struct directory *directory = directory_of(quest);
    const bool looks = is_large(&quest->key.blob);
    if (looks && quest->looks && !quest->queued && !quest->depth &&
        quest->holders.count < FEW_HOLDERS && directory->outbox->overlay->circuit_open) {
        quest->queued = true;
        quest->phase = PHASE_LOOK;
        quest->lookup = directory_queue(directory, title_of(quest).text, on_found, quest);
        return;
    }
    for (struct holder *holder; (holder = deque_pop_back(&quest->holders)); free(holder))
        if (may_follow(quest, holder)) {
            map_put(&quest->tried, quest->source = holder->node, quest);
            take_depth(quest, holder->depth);
            enter(quest, PHASE_DIAL, DIAL_MS);
            free(holder);
            return;
        }
    if (looks && quest->looks < (quest->depth ? 2U : 1U)) {
        enter(quest, PHASE_PAUSE, quest->looks ? SECOND_LOOK_MS : 0);
    } else {
        take_depth(quest, 0);
        pull_from(quest, COORDINATOR_NODE);
    }
}

static void look(struct quest *quest)
{
    const struct title title = title_of(quest);
    if (!quest->depth) /* it has been evicted, if it was posted */
        directory_withdraw(directory_of(quest), title.text);
    quest->looks++;
    quest->phase = PHASE_LOOK;
    quest->lookup = directory_query(directory_of(quest), title.text, on_found, quest);
}

static void dial(struct quest *quest, uint64_t now_ms)
{
    struct peer_fetch *peer_fetch = quest->peer_fetch;
    const char *address = layout_address(&directory_of(quest)->layout, quest->source);
    if (map_get(&peer_fetch->mesh->links, quest->source)) {
        peer_fetch->strikes = quest->looks = 0;
        deque_free(&quest->holders, free);
        pull_from(quest, peers_helper_id(quest->source));
    } else if (now_ms >= quest->due_ms) {
        peer_fetch->strikes++;
        peer_fetch->struck_ms = now_ms;
        enter(quest, PHASE_CHOOSE, 0);
    } else if (!address[0] ||
               (peer_fetch->strikes >= MAX_STRIKES && now_ms < peer_fetch->struck_ms + STRIKE_MS) ||
               !mesh_dial_direct(peer_fetch->mesh, quest->source, address)) {
        enter(quest, PHASE_CHOOSE, 0);
    }
}

static void quest_free(void *pointer)
{
    struct quest *quest = pointer;
    directory_cancel(directory_of(quest), quest->lookup);
    deque_free(&quest->holders, free);
    map_free(&quest->tried, NULL);
    free(quest);
}

static void on_timer(uv_timer_t *timer)
{
    struct peer_fetch *peer_fetch = timer->data;
    const uint64_t now_ms = clock_steady_ms();
    for (size_t left = peer_fetch->quests.count; left > 0; left--) {
        struct quest *quest = deque_pop_front(&peer_fetch->quests);
        if (quest->phase == PHASE_OVER) {
            quest_free(quest);
            continue;
        }
        deque_push_back(&peer_fetch->quests, quest);
        if (quest->phase == PHASE_CHOOSE)
            choose(quest);
        if (quest->phase == PHASE_PAUSE && now_ms >= quest->due_ms)
            look(quest);
        if (quest->phase == PHASE_DIAL)
            dial(quest, now_ms);
        if ((quest->phase == PHASE_PAUSE || quest->phase == PHASE_DIAL) &&
            !uv_is_active((uv_handle_t *)timer))
            uv_timer_start(timer, on_timer, POLL_MS, 0);
    }
    node_step(peer_fetch->mesh->node, &(struct event){.kind = EVENT_TIMER});
}

void peer_fetch_init(struct peer_fetch *peer_fetch, struct mesh *mesh)
{
    *peer_fetch = (struct peer_fetch){.mesh = mesh};
    uv_timer_init(node_parts(mesh->node)->loop, &peer_fetch->timer);
    peer_fetch->timer.data = peer_fetch;
}

bool peer_fetch_seek(struct peer_fetch *peer_fetch, const struct blob *blob, uint64_t origin)
{
    struct quest *quest = blob_map_get(&peer_fetch->quests_by_hash, blob);
    if (!quest && (origin == COORDINATOR_NODE || (!origin && !is_large(blob))))
        return false;
    if (!quest) {
        quest = alloc_zeroed(1, sizeof *quest);
        *quest = (struct quest){.key.blob = *blob, .peer_fetch = peer_fetch};
        blob_map_put(&peer_fetch->quests_by_hash, &quest->key);
        deque_push_back(&peer_fetch->quests, quest);
    }
    if (origin)
        add_holder(quest, origin, 0);
    enter(quest, PHASE_CHOOSE, 0);
    return true;
}

void peer_fetch_end(struct peer_fetch *peer_fetch, const struct blob *blob)
{
    struct quest *quest = blob_map_get(&peer_fetch->quests_by_hash, blob);
    if (store_has(node_parts(peer_fetch->mesh->node)->store, blob))
        post(quest, 0);
    else if (quest->depth)
        directory_withdraw(directory_of(quest), title_of(quest).text);
    directory_cancel(directory_of(quest), quest->lookup);
    quest->lookup = NULL;
    blob_map_remove(&peer_fetch->quests_by_hash, &quest->key);
    enter(quest, PHASE_OVER, 0);
}

void peer_fetch_close(struct peer_fetch *peer_fetch)
{
    uv_timer_stop(&peer_fetch->timer);
    deque_free(&peer_fetch->quests, quest_free);
    map_free(&peer_fetch->quests_by_hash, NULL);
}
