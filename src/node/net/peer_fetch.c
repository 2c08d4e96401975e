#include "node/net/peer_fetch.h"

#include "core/directory/blob_source.h"
#include "node/net/mesh_state.h"
#include "node/net/peers.h"

#include <stdlib.h>

struct sought {
    struct blob_key key;
    uint64_t id;
};

struct note {
    enum { NOTE_WANTED, NOTE_ENDED, NOTE_PULL } kind;
    uint64_t id;
    struct blob blob;
    uint64_t node; /* the blob's origin, or the peer to pull from */
};

static void deliver(struct peer_fetch *peer_fetch, const struct note *note, bool more)
{
    struct node *node = peer_fetch->mesh->node;
    const Wire__Blob blob = blob_to_wire(&note->blob);
    const struct sought *sought = map_get(&peer_fetch->by_id, note->id);
    if (note->kind == NOTE_WANTED)
        node_step(node, &(struct event){EVENT_BLOB_WANTED, .more = more,
                                        .wanted = {note->id, &blob, note->node}});
    else if (note->kind == NOTE_ENDED)
        node_step(node, &(struct event){
                            EVENT_BLOB_ENDED, .more = more,
                            .ended = {note->id, store_has(node_parts(node)->store, &note->blob)}});
    else if (sought)
        blob_transfer_guide(peers_blob_transfer(node_peers(node)), &sought->key.blob,
                            note->node == COORDINATOR_NODE ? note->node
                                                           : peers_helper_id(note->node));
}

static void on_timer(uv_timer_t *timer)
{
    struct peer_fetch *peer_fetch = timer->data;
    for (struct note *note; (note = deque_pop_front(&peer_fetch->notes)); free(note)) {
        const struct note *next = peer_fetch->notes.count ? deque_at(&peer_fetch->notes, 0) : NULL;
        deliver(peer_fetch, note, next && next->kind != NOTE_PULL);
    }
}

static void add_note(struct peer_fetch *peer_fetch, struct note fields)
{
    struct note *note = alloc_zeroed(1, sizeof *note);
    *note = fields;
    deque_push_back(&peer_fetch->notes, note);
    uv_timer_start(&peer_fetch->timer, on_timer, 0, 0);
}

static void on_effect(void *context, const struct effect *effect)
{
    struct peer_fetch *peer_fetch = context;
    if (effect->kind == EFFECT_PULL)
        add_note(peer_fetch, (struct note){NOTE_PULL, effect->pull.id, .node = effect->pull.peer});
    else if (!mesh_dial_direct(peer_fetch->mesh, effect->dial.peer, effect->dial.address))
        node_step(peer_fetch->mesh->node,
                  &(struct event){EVENT_DIAL_FAILED, .link.peer = effect->dial.peer});
}

void peer_fetch_init(struct peer_fetch *peer_fetch, struct mesh *mesh)
{
    *peer_fetch = (struct peer_fetch){.mesh = mesh};
    uv_timer_init(node_parts(mesh->node)->loop, &peer_fetch->timer);
    peer_fetch->timer.data = peer_fetch;
    node_delegate(mesh->node, EFFECT_DIAL_HOLDER, on_effect, peer_fetch);
    node_delegate(mesh->node, EFFECT_PULL, on_effect, peer_fetch);
}

bool peer_fetch_seek(struct peer_fetch *peer_fetch, const struct blob *blob, uint64_t origin)
{
    struct sought *sought = blob_map_get(&peer_fetch->by_hash, blob);
    if (!sought && !blob_source_applies(blob->size, origin))
        return false;
    if (!sought) {
        sought = alloc_zeroed(1, sizeof *sought);
        *sought = (struct sought){.key.blob = *blob, .id = ++peer_fetch->last_id};
        blob_map_put(&peer_fetch->by_hash, &sought->key);
        map_put(&peer_fetch->by_id, sought->id, sought);
    }
    add_note(peer_fetch, (struct note){NOTE_WANTED, sought->id, *blob, origin});
    return true;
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
    uv_timer_stop(&peer_fetch->timer);
    deque_free(&peer_fetch->notes, free);
    map_free(&peer_fetch->by_hash, NULL);
    map_free(&peer_fetch->by_id, free);
}
