#include "core/graph/fragment.h"

#include "base/alloc.h"
#include "core/graph/steps.h"

#include <stdlib.h>

/* An edge weighs its two ids, the smaller first, so the ports are in order of weight. A node with
 * no way out reports (NO_WAY_OUT, its id), so the last search leads to the smallest id. */
#define NO_WAY_OUT UINT64_MAX

struct weight {
    uint64_t low;
    uint64_t high;
};

struct fragment {
    struct weight name; /* of the core edge, where the last merge was */
    struct weight best;
    uint32_t level;
    uint32_t best_port;
    uint32_t core_port;
    uint32_t next_port; /* those before it are decided */
    uint32_t awaited_reports;
    bool searching;
    bool testing; /* next_port */
    bool changed; /* so that a deferred note may now be ripe */
    struct graph_algo_waiting deferred;
};

static struct weight weight_of(const struct graph_algo *graph_algo, uint32_t port)
{
    const uint64_t other = graph_algo->ports[port].neighbour;
    return other < graph_algo->id ? (struct weight){other, graph_algo->id}
                                  : (struct weight){graph_algo->id, other};
}

static struct weight weight_in(const struct graph_algo_note *note)
{
    return (struct weight){note->id, note->value};
}

static bool is_lighter(struct weight left, struct weight right)
{
    return left.low != right.low ? left.low < right.low : left.high < right.high;
}

static struct graph_algo_note note_of(enum graph_algo_kind kind, uint32_t level,
                                      struct weight weight, bool searching)
{
    return (struct graph_algo_note){.id = weight.low,
                                    .value = weight.high,
                                    .level = level,
                                    .kind = (uint8_t)kind,
                                    .searching = searching};
}

static void consider(struct fragment *self, uint32_t port, struct weight weight)
{
    if (!is_lighter(weight, self->best))
        return;
    self->best = weight;
    self->best_port = port;
}

static void report_if_ready(struct graph_algo *graph_algo)
{
    struct fragment *self = graph_algo->fragment;
    if (!self->searching || self->awaited_reports || self->testing)
        return;
    self->searching = false;
    self->changed = true;
    graph_algo_send(graph_algo, self->core_port,
                    note_of(GRAPH_ALGO_REPORT, self->level, self->best, false));
}

static void test_next(struct graph_algo *graph_algo)
{
    struct fragment *self = graph_algo->fragment;
    while (self->next_port < graph_algo->degree &&
           graph_algo->ports[self->next_port].edge != GRAPH_ALGO_UNDECIDED)
        self->next_port++;
    self->testing = self->next_port < graph_algo->degree;
    if (self->testing)
        graph_algo_send(graph_algo, self->next_port,
                        note_of(GRAPH_ALGO_TEST, self->level, self->name, false));
    report_if_ready(graph_algo);
}

static void move_root(struct graph_algo *graph_algo)
{
    struct fragment *self = graph_algo->fragment;
    if (self->best_port == GRAPH_ALGO_NO_PORT) {
        graph_algo_announce(graph_algo, GRAPH_ALGO_NO_PORT, graph_algo->id, 0);
        return;
    }
    uint8_t *edge = &graph_algo->ports[self->best_port].edge;
    graph_algo_send(graph_algo, self->best_port,
                    (struct graph_algo_note){
                        .kind = *edge == GRAPH_ALGO_BRANCH ? GRAPH_ALGO_REROOT : GRAPH_ALGO_CONNECT,
                        .level = self->level});
    *edge = GRAPH_ALGO_BRANCH;
    self->changed = true;
}

static void initiate(struct graph_algo *graph_algo, uint32_t port,
                     const struct graph_algo_note *note)
{
    struct fragment *self = graph_algo->fragment;
    self->level = note->level;
    self->name = weight_in(note);
    self->searching = note->searching;
    self->core_port = port;
    self->best = (struct weight){NO_WAY_OUT, graph_algo->id};
    self->best_port = GRAPH_ALGO_NO_PORT;
    self->changed = true;
    const uint32_t children = graph_algo_send_on_branches(graph_algo, port, *note);
    if (!self->searching)
        return;
    self->awaited_reports = children;
    test_next(graph_algo);
}

/* This and the next three give false for a note that must wait. */
static bool take_connect(struct graph_algo *graph_algo, uint32_t port,
                         const struct graph_algo_note *note)
{
    struct fragment *self = graph_algo->fragment;
    if (note->level < self->level) {
        graph_algo->ports[port].edge = GRAPH_ALGO_BRANCH;
        graph_algo_send(graph_algo, port,
                        note_of(GRAPH_ALGO_INITIATE, self->level, self->name, self->searching));
        self->awaited_reports += self->searching;
        return true;
    }
    const bool mutual = graph_algo->ports[port].edge == GRAPH_ALGO_BRANCH;
    if (mutual)
        graph_algo_send(
            graph_algo, port,
            note_of(GRAPH_ALGO_INITIATE, self->level + 1, weight_of(graph_algo, port), true));
    return mutual;
}

static bool take_test(struct graph_algo *graph_algo, uint32_t port,
                      const struct graph_algo_note *note)
{
    const struct fragment *self = graph_algo->fragment;
    if (note->level > self->level)
        return false;
    if (note->id != self->name.low || note->value != self->name.high) {
        graph_algo_send(graph_algo, port, (struct graph_algo_note){.kind = GRAPH_ALGO_ACCEPT});
        return true;
    }
    if (graph_algo->ports[port].edge == GRAPH_ALGO_UNDECIDED)
        graph_algo->ports[port].edge = GRAPH_ALGO_SPARE;
    if (self->testing && port == self->next_port)
        test_next(graph_algo); /* the two tests crossed, and each rejects the other */
    else
        graph_algo_send(graph_algo, port, (struct graph_algo_note){.kind = GRAPH_ALGO_REJECT});
    return true;
}

static bool take_report(struct graph_algo *graph_algo, uint32_t port,
                        const struct graph_algo_note *note)
{
    struct fragment *self = graph_algo->fragment;
    if (port != self->core_port) {
        self->awaited_reports--;
        consider(self, port, weight_in(note));
        report_if_ready(graph_algo);
        return true;
    }
    if (self->searching)
        return false;
    if (is_lighter(self->best, weight_in(note)))
        move_root(graph_algo);
    return true;
}

static bool take(struct graph_algo *graph_algo, uint32_t port, const struct graph_algo_note *note)
{
    switch (note->kind) {
    case GRAPH_ALGO_CONNECT:
        return take_connect(graph_algo, port, note);
    case GRAPH_ALGO_TEST:
        return take_test(graph_algo, port, note);
    case GRAPH_ALGO_REPORT:
        return take_report(graph_algo, port, note);
    case GRAPH_ALGO_INITIATE:
        initiate(graph_algo, port, note);
        break;
    case GRAPH_ALGO_ACCEPT:
        graph_algo->fragment->testing = false;
        consider(graph_algo->fragment, port, weight_of(graph_algo, port));
        report_if_ready(graph_algo);
        break;
    case GRAPH_ALGO_REJECT:
        if (graph_algo->ports[port].edge == GRAPH_ALGO_UNDECIDED)
            graph_algo->ports[port].edge = GRAPH_ALGO_SPARE;
        test_next(graph_algo);
        break;
    case GRAPH_ALGO_REROOT:
        move_root(graph_algo);
        break;
    case GRAPH_ALGO_ANNOUNCE:
        graph_algo_announce(graph_algo, port, note->id, note->level);
        break;
    default:
        break;
    }
    return true;
}

static void receive(struct graph_algo *graph_algo, uint32_t port,
                    const struct graph_algo_note *note)
{
    struct fragment *self = graph_algo->fragment;
    struct graph_algo_waiting *deferred = &self->deferred;
    if (!take(graph_algo, port, note))
        graph_algo_hold(graph_algo, deferred, port, note);
    while (self->changed) {
        self->changed = false;
        uint32_t kept = 0;
        for (uint32_t i = 0; i < deferred->count; i++)
            if (!take(graph_algo, deferred->items[i].port, &deferred->items[i].note))
                deferred->items[kept++] = deferred->items[i];
        deferred->count = kept;
    }
}

static void start(struct graph_algo *graph_algo)
{
    graph_algo->fragment = alloc_zeroed(1, sizeof *graph_algo->fragment);
    graph_algo->fragment->core_port = GRAPH_ALGO_NO_PORT;
    graph_algo->fragment->best_port = graph_algo->degree ? 0 : GRAPH_ALGO_NO_PORT;
    move_root(graph_algo);
}

void fragment_free(struct fragment *fragment)
{
    if (fragment)
        free(fragment->deferred.items);
    free(fragment);
}

const struct graph_algo_algorithm graph_algo_merge = {
    .name = "merge", .start = start, .receive = receive, .elects = true};
