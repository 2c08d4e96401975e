#include "core/graph/cover_build.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "core/graph/steps.h"

/* Each level reaches WIDENING times as far as the last. Fewer levels mean fewer pulses for each
 * skip, but more skips. */
enum { WIDENING = 8, MAX_COVERS = 9 };

static uint32_t log2_of(uint32_t nodes)
{
    return nodes > 1 ? 32 - (uint32_t)__builtin_clz(nodes - 1) : 0;
}

/* In reaches: log2 n + 1 for the claims, one to grow the fringe, and one that is silent. */
uint32_t cover_build_span(uint32_t nodes)
{
    return log2_of(nodes) + 3;
}

static uint32_t growth_round(const struct cover *cover)
{
    return cover->first - 2 * cover->reach;
}

/* The chance to begin a further reach of rounds earlier is a half. */
static uint32_t claim_round(const struct graph_algo *graph_algo, const struct cover *cover)
{
    const struct graph_algo_plan *plan = graph_algo->plan;
    const uint64_t bits = hash_mix(hash_mix(hash_mix(plan->seed) + cover->level) + graph_algo->id);
    const uint32_t halvings = (uint32_t)__builtin_ctzll(bits | UINT64_C(1) << log2_of(plan->nodes));
    return growth_round(cover) - 1 - halvings * cover->reach -
           (uint32_t)(bits >> 33) % cover->reach;
}

uint32_t cover_build_levels(uint32_t nodes, uint32_t rounds)
{
    uint32_t levels = 1;
    for (uint64_t reach = WIDENING; reach * cover_build_span(nodes) <= rounds; reach *= WIDENING)
        levels++;
    return levels;
}

static void adopt_neighbours(const struct graph_algo *graph_algo, const struct cover *cover,
                             enum cover_role role)
{
    for (uint32_t port = 0; port < graph_algo->degree; port++)
        if (port != cover->clusters->parent)
            cover_add_child(graph_algo, cover, cover->clusters, port, role);
}

static void make_stars(const struct graph_algo *graph_algo, struct cover *cover)
{
    cover_add_cluster(cover, graph_algo->id, GRAPH_ALGO_NO_PORT);
    adopt_neighbours(graph_algo, cover, COVER_FRINGE);
    for (uint32_t port = 0; port < graph_algo->degree; port++)
        cover_add_cluster(cover, graph_algo->ports[port].neighbour, port);
}

struct cover *cover_build_plan(const struct graph_algo *graph_algo, uint32_t *count)
{
    const enum graph_algo_rounds rounds = graph_algo->plan->algorithm->rounds;
    *count = rounds == GRAPH_ALGO_COVERS ? MAX_COVERS : 1 + (rounds == GRAPH_ALGO_GAMMA);
    const uint32_t span = cover_build_span(graph_algo->plan->nodes);
    struct cover *covers = alloc_zeroed(*count, sizeof *covers);
    covers[0] = (struct cover){
        .reach = 1, .last = *count > 1 ? span - 1 : COVER_NEVER, .alarm = COVER_NEVER};
    if (rounds != GRAPH_ALGO_BETA)
        make_stars(graph_algo, covers);
    /* Each level is begun at the first multiple of its reach after the last is ready. */
    for (uint32_t level = 1, reach = 1; level < *count; level++, reach *= WIDENING) {
        const uint32_t spans = (covers[level - 1].first + reach - 1) / reach + span;
        covers[level] = (struct cover){
            .level = level, .reach = reach, .first = spans * reach, .last = COVER_NEVER};
        covers[level].alarm = claim_round(graph_algo, &covers[level]);
    }
    return covers;
}

static void spread(const struct graph_algo *graph_algo, const struct cover *cover,
                   const struct cover_cluster *cluster, enum graph_algo_kind kind, uint64_t hops)
{
    const struct graph_algo_note note = {
        .kind = (uint8_t)kind, .id = cluster->id, .level = cover->level, .value = hops};
    for (uint32_t port = 0; port < graph_algo->degree; port++)
        if (port != cluster->parent)
            graph_algo_send(graph_algo, port, note);
}

static const struct cover_cluster *join(const struct graph_algo *graph_algo, struct cover *cover,
                                        uint64_t id, uint32_t parent)
{
    graph_algo_send(
        graph_algo, parent,
        (struct graph_algo_note){
            .kind = GRAPH_ALGO_JOIN, .id = id, .level = cover->level, .value = !cover->count});
    return cover_add_cluster(cover, id, parent);
}

/* The first claim gives a node its home. A later one puts it in that cell's fringe. */
static void take_claim(const struct graph_algo *graph_algo, struct cover *cover, uint64_t id,
                       uint32_t port)
{
    const struct cover_cluster *cluster = join(graph_algo, cover, id, port);
    if (cover->count == 1)
        spread(graph_algo, cover, cluster, GRAPH_ALGO_CLAIM, 0);
    cover->alarm = cover->count > 1 && cover->reach > 1 ? growth_round(cover) : COVER_NEVER;
}

void cover_build_wake(const struct graph_algo *graph_algo, struct cover *cover)
{
    cover->alarm = COVER_NEVER;
    if (!cover->count)
        take_claim(graph_algo, cover, graph_algo->id, GRAPH_ALGO_NO_PORT);
    for (uint32_t i = 1; i < cover->count; i++)
        spread(graph_algo, cover, &cover->clusters[i], GRAPH_ALGO_GROW, cover->reach - 1);
}

void cover_build_receive(const struct graph_algo *graph_algo, struct cover *cover, uint32_t port,
                         const struct graph_algo_note *note)
{
    struct cover_cluster *known = cover_find(cover, note->id);
    if (note->kind == GRAPH_ALGO_JOIN && known) {
        cover_add_child(graph_algo, cover, known, port, note->value ? COVER_AT_HOME : COVER_FRINGE);
    } else if (note->kind == GRAPH_ALGO_CLAIM && !known) {
        take_claim(graph_algo, cover, note->id, port);
    } else if (note->kind == GRAPH_ALGO_GROW && !known) {
        const struct cover_cluster *cluster = join(graph_algo, cover, note->id, port);
        if (note->value > 1)
            spread(graph_algo, cover, cluster, GRAPH_ALGO_GROW, note->value - 1);
    }
}

/* Each neighbour counts as a child until its own claim shows that it is none. */
void cover_build_tree(const struct graph_algo *graph_algo, struct cover *cover,
                      const struct cover_progress *own, uint32_t port, uint64_t root)
{
    if (cover->count) {
        const struct graph_algo_note gone = {
            .kind = GRAPH_ALGO_LAST, .id = root, .round = COVER_NEVER, .value = COVER_NEVER};
        cover_receive(graph_algo, cover, own, port, &gone);
        return;
    }
    spread(graph_algo, cover, cover_add_cluster(cover, root, port), GRAPH_ALGO_CLAIM, 0);
    adopt_neighbours(graph_algo, cover, COVER_AT_HOME);
    cover_report(graph_algo, cover, own);
}
