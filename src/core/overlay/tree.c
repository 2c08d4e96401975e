/* Elects the node with the smallest id as the root, and chooses each node's parent, by a form of
 * Bellman-Ford that repairs itself.
 *
 * Plain Bellman-Ford counts to infinity when the root dies, as nodes adopt echoes of their own
 * offers. So a node takes an offer only if it is shallower than any that the node has made under
 * the same sequence number of that root, or has a later number. One that must go deeper asks the
 * root for a new number. A dead root gives none, and is forgotten as the retractions spread. */
#include "core/overlay/parts.h"

#include <sys/param.h>

enum {
    /* A new number crosses every link, so the requests of this long share one. */
    RENEWAL_GAP_MS = 500,
    /* By then no offer of a root that this node has left is still under way. */
    MARK_LIFETIME_MS = 60000,
};

static struct best_offer *find_best_offer(struct overlay *overlay, uint64_t root)
{
    for (struct best_offer *best = overlay->best_offers;
         best < overlay->best_offers + OVERLAY_BEST_OFFERS; best++)
        if (best->root == root && best->expires_ms > overlay->outbox->now_ms)
            return best;
    return NULL;
}

/* An expired one, or else that of the root least likely to win again. */
static struct best_offer *spare_best_offer(struct overlay *overlay)
{
    struct best_offer *spare = overlay->best_offers;
    for (struct best_offer *best = overlay->best_offers;
         best < overlay->best_offers + OVERLAY_BEST_OFFERS; best++) {
        if (best->expires_ms <= overlay->outbox->now_ms)
            return best;
        if (best->root > spare->root)
            spare = best;
    }
    return spare;
}

static void set_best_offer(struct overlay *overlay)
{
    struct best_offer *best = find_best_offer(overlay, overlay->root);
    if (best && best->sequence == overlay->sequence)
        best->depth = MIN(best->depth, overlay->depth);
    else
        *(best = best ? best : spare_best_offer(overlay)) =
            (struct best_offer){overlay->root, overlay->sequence, overlay->depth, NEVER};
    best->expires_ms = NEVER;
}

static bool offers_path(const struct overlay *overlay, const struct neighbour *neighbour)
{
    const Wire__Beacon *offer = &neighbour->beacon;
    const uint64_t self = overlay->outbox->node;
    return offer->root && offer->root < self && offer->parent != self &&
           offer->depth < OVERLAY_MAX_DEPTH;
}

/* The number that would make the offer safe to take, or 0 if it is. */
static uint64_t sequence_needed(struct overlay *overlay, const struct neighbour *neighbour)
{
    const Wire__Beacon *offer = &neighbour->beacon;
    const struct best_offer *best = find_best_offer(overlay, offer->root);
    if (!best || offer->root == neighbour->id)
        return 0;
    const uint64_t needed = best->sequence + (offer->depth >= best->depth);
    return offer->sequence < needed ? needed : 0;
}

static bool is_better(const struct neighbour *one, const struct neighbour *other)
{
    return !other || one->beacon.root < other->beacon.root ||
           (one->beacon.root == other->beacon.root && one->beacon.depth < other->beacon.depth);
}

static void send_beacon(const struct overlay *overlay, uint64_t to)
{
    Wire__Beacon beacon = WIRE__BEACON__INIT;
    beacon.root = overlay->root;
    beacon.sequence = overlay->sequence;
    beacon.depth = overlay->depth;
    beacon.parent = overlay->parent;
    beacon.path = overlay->path;
    overlay_tell(overlay, to, OVERLAY_MESSAGE(BEACON, beacon, &beacon));
}

static void send_beacons(const struct overlay *overlay)
{
    size_t cursor = 0;
    for (const struct neighbour *each; (each = map_next(&overlay->neighbours, &cursor));)
        send_beacon(overlay, each->id);
}

static void send_renewal(const struct overlay *overlay, uint64_t to, uint64_t root,
                         uint64_t sequence)
{
    Wire__Renewal renewal = WIRE__RENEWAL__INIT;
    renewal.root = root;
    renewal.sequence = sequence;
    overlay_tell(overlay, to, OVERLAY_MESSAGE(RENEWAL, renewal, &renewal));
}

/* With no parent, this node is the root. */
static void follow(struct overlay *overlay, const struct neighbour *parent)
{
    const Wire__Beacon own = {.root = overlay->outbox->node, .sequence = overlay->own_sequence};
    const Wire__Beacon *offer = parent ? &parent->beacon : &own;
    const uint64_t parent_id = parent ? parent->id : 0;
    const uint32_t depth = parent ? offer->depth + 1 : 0;
    /* A root that has restarted counts from 0, and its children carry the old number on. */
    const struct best_offer *best = find_best_offer(overlay, offer->root);
    const uint64_t sequence = MAX(offer->sequence, best ? best->sequence : 0);
    const bool moved = parent_id != overlay->parent || offer->path != overlay->parent_path ||
                       offer->root != overlay->root || depth != overlay->depth;
    if (!moved && sequence == overlay->sequence)
        return;
    struct best_offer *former = find_best_offer(overlay, overlay->root);
    if (former)
        former->expires_ms = overlay->outbox->now_ms + MARK_LIFETIME_MS;
    overlay->root = offer->root;
    overlay->sequence = sequence;
    overlay->parent = parent_id;
    overlay->parent_path = offer->path;
    overlay->depth = depth;
    overlay->path += moved;
    if (parent)
        set_best_offer(overlay);
    if (moved) {
        overlay->wanted_sequence = 0;
        route_reset(overlay);
    }
    send_beacons(overlay);
    if (moved && parent && parent_id != COORDINATOR_NODE)
        route_announce(overlay);
}

void tree_choose(struct overlay *overlay)
{
    struct neighbour *best = map_get(&overlay->neighbours, overlay->parent), *each;
    if (best && (!offers_path(overlay, best) || sequence_needed(overlay, best)))
        best = NULL;
    for (size_t cursor = 0; (each = map_next(&overlay->neighbours, &cursor));)
        if (offers_path(overlay, each) && is_better(each, best) && !sequence_needed(overlay, each))
            best = each;
    follow(overlay, best);
    for (size_t cursor = 0; (each = map_next(&overlay->neighbours, &cursor));) {
        if (each->asked || !offers_path(overlay, each) || !is_better(each, best))
            continue;
        each->asked = true;
        send_renewal(overlay, each->id, each->beacon.root, sequence_needed(overlay, each));
    }
}

/* A link to the coordinator is a circuit from the start, so a star needs no handshake. */
void tree_greet(struct overlay *overlay, struct neighbour *neighbour)
{
    if (neighbour->id == COORDINATOR_NODE) {
        neighbour->beacon.root = COORDINATOR_NODE;
        tree_choose(overlay);
        return;
    }
    send_beacon(overlay, neighbour->id);
    if (overlay->outbox->node == COORDINATOR_NODE)
        route_add(overlay, neighbour,
                  &(Wire__Place){.node = neighbour->id, .parent = COORDINATOR_NODE, .depth = 1});
}

void tree_hear(struct overlay *overlay, struct neighbour *neighbour, const Wire__Beacon *beacon)
{
    const uint64_t self = overlay->outbox->node;
    if (beacon->path != neighbour->beacon.path)
        route_drop_below(overlay, neighbour, beacon->parent == self ? neighbour->id : 0, false);
    neighbour->beacon = *beacon;
    neighbour->asked = false;
    if (self != COORDINATOR_NODE)
        tree_choose(overlay);
}

void tree_renew(struct overlay *overlay, const Wire__Renewal *renewal)
{
    if (renewal->root != overlay->root ||
        renewal->sequence <= MAX(overlay->sequence, overlay->wanted_sequence))
        return;
    overlay->wanted_sequence = renewal->sequence;
    if (overlay->parent)
        send_renewal(overlay, overlay->parent, renewal->root, renewal->sequence);
}

void tree_advance(struct overlay *overlay)
{
    if (overlay->parent || overlay->wanted_sequence <= overlay->sequence ||
        !outbox_is_due(overlay->outbox, overlay->next_renewal_ms))
        return;
    overlay->next_renewal_ms = overlay->outbox->now_ms + RENEWAL_GAP_MS;
    overlay->sequence = overlay->own_sequence = overlay->wanted_sequence;
    send_beacons(overlay);
}
