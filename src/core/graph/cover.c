#include "core/graph/cover.h"

#include "base/alloc.h"
#include "core/graph/steps.h"

#include <stdlib.h>
#include <sys/param.h>

struct cover_cluster *cover_find(const struct cover *cover, uint64_t id)
{
    for (uint32_t i = 0; i < cover->count; i++)
        if (cover->clusters[i].id == id)
            return &cover->clusters[i];
    return NULL;
}

struct cover_cluster *cover_add_cluster(struct cover *cover, uint64_t id, uint32_t parent)
{
    if (!(cover->count & (cover->count + 1)))
        cover->clusters =
            alloc_resize(cover->clusters, 2 * (size_t)cover->count + 1, sizeof *cover->clusters);
    cover->clusters[cover->count] = (struct cover_cluster){.id = id, .parent = parent};
    return &cover->clusters[cover->count++];
}

static struct graph_algo_note note_of(enum graph_algo_kind kind, const struct cover *cover,
                                      const struct cover_cluster *cluster)
{
    return (struct graph_algo_note){
        .kind = (uint8_t)kind, .id = cluster->id, .level = cover->level};
}

void cover_add_child(const struct graph_algo *graph_algo, const struct cover *cover,
                     struct cover_cluster *cluster, uint32_t port, enum cover_role role)
{
    if (cluster->dissolved) {
        graph_algo_send(graph_algo, port, note_of(GRAPH_ALGO_DISSOLVE, cover, cluster));
        return;
    }
    if (!cluster->children)
        cluster->children = alloc_zeroed(graph_algo->degree, sizeof *cluster->children);
    cluster->behind += cluster->children[port].role == COVER_STRANGER;
    cluster->children[port].role = (uint8_t)role;
}

/* How many entries cluster->children has. */
static uint32_t ports_of(const struct graph_algo *graph_algo, const struct cover_cluster *cluster)
{
    return cluster->children ? graph_algo->degree : 0;
}

void cover_dissolve(const struct graph_algo *graph_algo, const struct cover *cover,
                    struct cover_cluster *cluster, uint32_t except)
{
    if (cluster->dissolved)
        return;
    cluster->dissolved = true;
    const struct graph_algo_note note = note_of(GRAPH_ALGO_DISSOLVE, cover, cluster);
    if (cluster->parent != except)
        graph_algo_send(graph_algo, cluster->parent, note);
    for (uint32_t port = 0; port < ports_of(graph_algo, cluster); port++)
        if (port != except && cluster->children[port].role != COVER_STRANGER)
            graph_algo_send(graph_algo, port, note);
}

static uint32_t rounded(const struct cover *cover, uint32_t clock)
{
    return clock == COVER_NEVER ? clock : clock - clock % cover->reach;
}

static bool serves(const struct cover *cover, uint32_t clock)
{
    return cover->first <= clock && clock <= cover->last;
}

bool cover_grants(const struct cover *cover, uint32_t clock)
{
    return !serves(cover, clock) || cover->granted >= rounded(cover, clock) ||
           (cover->count && cover->clusters->dissolved);
}

static void extend_horizon(struct cover *cover, uint64_t horizon)
{
    cover->horizon = (uint32_t)MIN(MAX(cover->horizon, horizon), COVER_NEVER - 1);
}

/* A subtree that is ahead of the go waits for a later one, so it is not told. */
static void pass_go(const struct graph_algo *graph_algo, struct cover *cover,
                    const struct graph_algo_note *go)
{
    const struct cover_cluster *home = cover->clusters;
    cover->granted = go->round;
    extend_horizon(cover, (uint64_t)go->round + (go->value ? cover->reach - 1 : 0));
    for (uint32_t port = 0; port < ports_of(graph_algo, home); port++)
        if (home->children[port].role == COVER_AT_HOME &&
            home->children[port].progress.clock <= go->round)
            graph_algo_send(graph_algo, port, *go);
}

/* All of the root's neighbours are in its cluster, so it may also catch up with their clocks
 * at once. That ends its rounds when they have all ended theirs. */
static void decide(const struct graph_algo *graph_algo, struct cover *cover,
                   const struct cover_progress *all, uint32_t children_clock)
{
    extend_horizon(cover, children_clock - 1);
    if (all->clock == COVER_NEVER)
        return;
    struct graph_algo_note go = note_of(GRAPH_ALGO_GO, cover, cover->clusters);
    go.round = all->clock;
    go.value = all->silent_from < all->clock && all->alarm >= (uint64_t)all->clock + cover->reach;
    pass_go(graph_algo, cover, &go);
}

static void report(const struct graph_algo *graph_algo, struct cover *cover,
                   struct cover_cluster *cluster, const struct cover_progress *own)
{
    if (cluster->dissolved || cluster->behind || !serves(cover, own->clock) ||
        rounded(cover, own->clock) <= cluster->reported)
        return;
    struct cover_progress all = {COVER_NEVER, own->silent_from, own->alarm};
    const uint32_t ports = ports_of(graph_algo, cluster);
    for (uint32_t port = 0; port < ports; port++) {
        const struct cover_progress *child = &cluster->children[port].progress;
        if (cluster->children[port].role != COVER_STRANGER)
            all = (struct cover_progress){MIN(all.clock, child->clock),
                                          MAX(all.silent_from, child->silent_from),
                                          MIN(all.alarm, child->alarm)};
    }
    const uint32_t children_clock = all.clock;
    cluster->reported = all.clock = MIN(all.clock, rounded(cover, own->clock));
    for (uint32_t port = 0; port < ports; port++)
        cluster->behind += cluster->children[port].role != COVER_STRANGER &&
                           cluster->children[port].progress.clock <= all.clock;
    struct graph_algo_note pulse =
        note_of(all.clock == COVER_NEVER ? GRAPH_ALGO_LAST : GRAPH_ALGO_PULSE, cover, cluster);
    pulse.round = all.clock;
    pulse.value = (uint64_t)all.silent_from << 32 | all.alarm;
    if (cluster->parent == GRAPH_ALGO_NO_PORT)
        decide(graph_algo, cover, &all, children_clock);
    else
        graph_algo_send(graph_algo, cluster->parent, pulse);
}

void cover_report(const struct graph_algo *graph_algo, struct cover *cover,
                  const struct cover_progress *own)
{
    for (uint32_t i = 0; i < cover->count; i++)
        report(graph_algo, cover, &cover->clusters[i], own);
}

static void take_pulse(struct cover_cluster *cluster, uint32_t port,
                       const struct graph_algo_note *note)
{
    struct cover_child *child = cluster->children ? &cluster->children[port] : NULL;
    if (!child || child->role == COVER_STRANGER || note->round <= child->progress.clock)
        return;
    cluster->behind -=
        child->progress.clock <= cluster->reported && note->round > cluster->reported;
    child->progress =
        (struct cover_progress){note->round, (uint32_t)(note->value >> 32), (uint32_t)note->value};
}

void cover_receive(const struct graph_algo *graph_algo, struct cover *cover,
                   const struct cover_progress *own, uint32_t port,
                   const struct graph_algo_note *note)
{
    struct cover_cluster *cluster = cover_find(cover, note->id);
    if (!cluster)
        return;
    if (note->kind == GRAPH_ALGO_DISSOLVE) {
        cover_dissolve(graph_algo, cover, cluster, port);
    } else if (note->kind != GRAPH_ALGO_GO) {
        take_pulse(cluster, port, note);
        report(graph_algo, cover, cluster, own);
    } else if (cluster == cover->clusters && port == cluster->parent) {
        pass_go(graph_algo, cover, note);
    }
}

void cover_free(struct cover *cover)
{
    for (uint32_t i = 0; i < cover->count; i++)
        free(cover->clusters[i].children);
    free(cover->clusters);
}
