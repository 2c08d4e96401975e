/* The election by merging fragments, after Gallager, Humblet and Spira. Each fragment finds its
 * lightest way out, and there merges with a fragment of its own level or is absorbed by a higher
 * one. A level doubles the size, so there are at most log2 n, of 5n messages each. */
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
    struct wave_waiting deferred;
};

static struct weight weight_of(const struct wave *wave, uint32_t port)
{
    const uint64_t other = wave->ports[port].neighbour;
    return other < wave->id ? (struct weight){other, wave->id} : (struct weight){wave->id, other};
}

static struct weight weight_in(const struct wave_note *note)
{
    return (struct weight){note->id, note->value};
}

static bool is_lighter(struct weight left, struct weight right)
{
    return left.low != right.low ? left.low < right.low : left.high < right.high;
}

static struct wave_note note_of(enum wave_kind kind, uint32_t level, struct weight weight,
                                bool searching)
{
    return (struct wave_note){weight.low, weight.high, level, (uint8_t)kind, searching};
}

static void consider(struct fragment *self, uint32_t port, struct weight weight)
{
    if (!is_lighter(weight, self->best))
        return;
    self->best = weight;
    self->best_port = port;
}

static void report_if_ready(struct wave *wave)
{
    struct fragment *self = wave->fragment;
    if (!self->searching || self->awaited_reports || self->testing)
        return;
    self->searching = false;
    self->changed = true;
    wave_send(wave, self->core_port, note_of(WAVE_REPORT, self->level, self->best, false));
}

static void test_next(struct wave *wave)
{
    struct fragment *self = wave->fragment;
    while (self->next_port < wave->degree && wave->ports[self->next_port].edge != WAVE_UNDECIDED)
        self->next_port++;
    self->testing = self->next_port < wave->degree;
    if (self->testing)
        wave_send(wave, self->next_port, note_of(WAVE_TEST, self->level, self->name, false));
    report_if_ready(wave);
}

static void move_root(struct wave *wave)
{
    struct fragment *self = wave->fragment;
    if (self->best_port == WAVE_NO_PORT) {
        wave_announce(wave, WAVE_NO_PORT, wave->id, 0);
        return;
    }
    uint8_t *edge = &wave->ports[self->best_port].edge;
    wave_send(wave, self->best_port,
              (struct wave_note){.kind = *edge == WAVE_BRANCH ? WAVE_REROOT : WAVE_CONNECT,
                                 .level = self->level});
    *edge = WAVE_BRANCH;
    self->changed = true;
}

static void initiate(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    struct fragment *self = wave->fragment;
    self->level = note->level;
    self->name = weight_in(note);
    self->searching = note->searching;
    self->core_port = port;
    self->best = (struct weight){NO_WAY_OUT, wave->id};
    self->best_port = WAVE_NO_PORT;
    self->changed = true;
    const uint32_t children = wave_send_on_branches(wave, port, *note);
    if (!self->searching)
        return;
    self->awaited_reports = children;
    test_next(wave);
}

/* This and the next three give false for a note that must wait. */
static bool take_connect(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    struct fragment *self = wave->fragment;
    if (note->level < self->level) {
        wave->ports[port].edge = WAVE_BRANCH;
        wave_send(wave, port, note_of(WAVE_INITIATE, self->level, self->name, self->searching));
        self->awaited_reports += self->searching;
        return true;
    }
    const bool mutual = wave->ports[port].edge == WAVE_BRANCH;
    if (mutual)
        wave_send(wave, port, note_of(WAVE_INITIATE, self->level + 1, weight_of(wave, port), true));
    return mutual;
}

static bool take_test(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    const struct fragment *self = wave->fragment;
    if (note->level > self->level)
        return false;
    if (note->id != self->name.low || note->value != self->name.high) {
        wave_send(wave, port, (struct wave_note){.kind = WAVE_ACCEPT});
        return true;
    }
    if (wave->ports[port].edge == WAVE_UNDECIDED)
        wave->ports[port].edge = WAVE_SPARE;
    if (self->testing && port == self->next_port)
        test_next(wave); /* the two tests crossed, and each rejects the other */
    else
        wave_send(wave, port, (struct wave_note){.kind = WAVE_REJECT});
    return true;
}

static bool take_report(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    struct fragment *self = wave->fragment;
    if (port != self->core_port) {
        self->awaited_reports--;
        consider(self, port, weight_in(note));
        report_if_ready(wave);
        return true;
    }
    if (self->searching)
        return false;
    if (is_lighter(self->best, weight_in(note)))
        move_root(wave);
    return true;
}

static bool take(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    switch (note->kind) {
    case WAVE_CONNECT:
        return take_connect(wave, port, note);
    case WAVE_TEST:
        return take_test(wave, port, note);
    case WAVE_REPORT:
        return take_report(wave, port, note);
    case WAVE_INITIATE:
        initiate(wave, port, note);
        break;
    case WAVE_ACCEPT:
        wave->fragment->testing = false;
        consider(wave->fragment, port, weight_of(wave, port));
        report_if_ready(wave);
        break;
    case WAVE_REJECT:
        if (wave->ports[port].edge == WAVE_UNDECIDED)
            wave->ports[port].edge = WAVE_SPARE;
        test_next(wave);
        break;
    case WAVE_REROOT:
        move_root(wave);
        break;
    case WAVE_ANNOUNCE:
        wave_announce(wave, port, note->id, note->level);
        break;
    default:
        break;
    }
    return true;
}

static void receive(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    struct fragment *self = wave->fragment;
    struct wave_waiting *deferred = &self->deferred;
    if (!take(wave, port, note))
        wave_hold(wave, deferred, port, note);
    while (self->changed) {
        self->changed = false;
        uint32_t kept = 0;
        for (uint32_t i = 0; i < deferred->count; i++)
            if (!take(wave, deferred->items[i].port, &deferred->items[i].note))
                deferred->items[kept++] = deferred->items[i];
        deferred->count = kept;
    }
}

static void start(struct wave *wave)
{
    wave->fragment = alloc_zeroed(1, sizeof *wave->fragment);
    wave->fragment->core_port = WAVE_NO_PORT;
    wave->fragment->best_port = wave->degree ? 0 : WAVE_NO_PORT;
    move_root(wave);
}

void fragment_free(struct fragment *fragment)
{
    if (fragment)
        free(fragment->deferred.items);
    free(fragment);
}

const struct wave_algorithm wave_merge = {
    .name = "merge", .start = start, .receive = receive, .elects = true};
