#include "node/net/peer_fetch.h"

#include "core/directory/blob_source.h"
#include "node/net/peers.h"

#include <stdlib.h>

struct sought {
    struct blob_key key;
    uint64_t id;
};

struct note {
    enum { NOTE_WANTED, NOTE_FAILED, NOTE_ENDED, NOTE_PULL } kind;
    uint64_t id;
    struct blob blob;
    uint64_t node; /* the blob's origin, or the holder */
    char *address; /* that holder's */
    enum holder_fault fault;
};

static void note_free(void *pointer)
{
    free(((struct note *)pointer)->address);
    free(pointer);
}

static void guide(const struct peer_fetch *peer_fetch, uint64_t id, uint64_t peer)
{
    const struct sought *sought = map_get(&peer_fetch->by_id, id);
    if (sought)
        blob_transfer_guide(peer_fetch->links.blob_transfer, &sought->key.blob, peer);
}

static void tell_core(const struct peer_fetch *peer_fetch, const struct note *note, bool more)
{
    struct node *node = peer_fetch->node;
    const Wire__Blob blob = blob_to_wire(&note->blob);
    struct event event = {EVENT_BLOB_WANTED, .wanted = {note->id, &blob, note->node}};
    if (note->kind == NOTE_FAILED)
        event = (struct event){EVENT_HOLDER_FAILED, .failed = {note->id, note->node, note->fault}};
    else if (note->kind == NOTE_ENDED)
        event = (struct event){
            EVENT_BLOB_ENDED, .ended = {note->id, store_has(node_parts(node)->store, &note->blob)}};
    event.more = more;
    node_step(node, &event);
}

static void start_pull(struct peer_fetch *peer_fetch, const struct note *note)
{
    if (note->node == COORDINATOR_NODE) {
        guide(peer_fetch, note->id, COORDINATOR_NODE);
    } else if (map_get(&peer_fetch->by_id, note->id)) {
        struct note *waiting = alloc_zeroed(1, sizeof *waiting);
        *waiting = (struct note){NOTE_PULL, note->id, .node = note->node};
        deque_push_back(&peer_fetch->dialling, waiting);
        file_links_dial(&peer_fetch->links, note->node, note->address);
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct peer_fetch *peer_fetch = timer->data;
    for (struct note *note; (note = deque_pop_front(&peer_fetch->notes)); note_free(note)) {
        const struct note *next = peer_fetch->notes.count ? deque_at(&peer_fetch->notes, 0) : NULL;
        if (note->kind == NOTE_PULL)
            start_pull(peer_fetch, note);
        else
            tell_core(peer_fetch, note, next && next->kind != NOTE_PULL);
    }
}

static void add_note(struct peer_fetch *peer_fetch, struct note fields)
{
    struct note *note = alloc_zeroed(1, sizeof *note);
    *note = fields;
    deque_push_back(&peer_fetch->notes, note);
    uv_timer_start(&peer_fetch->timer, on_timer, 0, 0);
}

static void on_dialled(void *context, uint64_t member, uint64_t helper, bool unanswered)
{
    struct peer_fetch *peer_fetch = context;
    for (size_t left = peer_fetch->dialling.count; left > 0; left--) {
        struct note *note = deque_pop_front(&peer_fetch->dialling);
        if (note->node != member) {
            deque_push_back(&peer_fetch->dialling, note);
            continue;
        }
        if (helper) {
            guide(peer_fetch, note->id, helper);
        } else if (map_get(&peer_fetch->by_id, note->id)) {
            add_note(peer_fetch,
                     (struct note){NOTE_FAILED, note->id, .node = member,
                                   .fault = unanswered ? HOLDER_UNANSWERED : HOLDER_REFUSED});
            unanswered = false; /* one dial counts once, however many files wait for it */
        }
        note_free(note);
    }
}

static void on_effect(void *context, const struct effect *effect)
{
    add_note(context, (struct note){NOTE_PULL, effect->pull.id, .node = effect->pull.peer,
                                    .address = alloc_string(effect->pull.address)});
}

struct peer_fetch *peer_fetch_new(struct node *node, const char *directory)
{
    struct peer_fetch *peer_fetch = alloc_zeroed(1, sizeof *peer_fetch);
    *peer_fetch =
        (struct peer_fetch){node, .links = {node_parts(node)->id, node_parts(node)->store,
                                            peers_blob_transfer(node_peers(node)), directory,
                                            peer_fetch, .dialled = on_dialled}};
    file_links_start(&peer_fetch->links, node_parts(node)->loop);
    uv_timer_init(node_parts(node)->loop, &peer_fetch->timer);
    peer_fetch->timer.data = peer_fetch;
    node_delegate(node, EFFECT_PULL, on_effect, peer_fetch);
    return peer_fetch;
}

bool peer_fetch_seek(struct peer_fetch *peer_fetch, const struct blob *blob, uint64_t origin)
{
    if (!blob_source_applies(blob->size, origin))
        return false;
    struct sought *sought = alloc_zeroed(1, sizeof *sought);
    *sought = (struct sought){.key.blob = *blob, .id = ++peer_fetch->last_id};
    blob_map_put(&peer_fetch->by_hash, &sought->key);
    map_put(&peer_fetch->by_id, sought->id, sought);
    add_note(peer_fetch, (struct note){NOTE_WANTED, sought->id, *blob, .node = origin});
    return true;
}

void peer_fetch_helper_failed(struct peer_fetch *peer_fetch, const struct blob *blob)
{
    const struct sought *sought = blob_map_get(&peer_fetch->by_hash, blob);
    add_note(peer_fetch, (struct note){NOTE_FAILED, sought->id, .fault = HOLDER_BROKE_OFF});
}

void peer_fetch_end(struct peer_fetch *peer_fetch, const struct blob *blob)
{
    struct sought *sought = blob_map_get(&peer_fetch->by_hash, blob);
    add_note(peer_fetch, (struct note){NOTE_ENDED, sought->id, .blob = *blob});
    blob_map_remove(&peer_fetch->by_hash, &sought->key);
    free(map_take(&peer_fetch->by_id, sought->id));
}

/* The node has finished by now, so no effect follows. */
void peer_fetch_close(struct peer_fetch *peer_fetch)
{
    file_links_close(&peer_fetch->links);
    uv_timer_stop(&peer_fetch->timer);
    deque_free(&peer_fetch->notes, note_free);
    deque_free(&peer_fetch->dialling, note_free);
    map_free(&peer_fetch->by_hash, NULL);
    map_free(&peer_fetch->by_id, free);
}
