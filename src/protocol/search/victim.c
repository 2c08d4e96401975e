#include "protocol/search/victim.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

const char *victim_name(enum victim_policy policy)
{
    static const char *const names[] = {"auto", "arr", "grr", "rp", "nn", "nn-graph", "sb"};
    return names[policy];
}

bool victim_parse(const char *name, enum victim_policy *policy, struct error *error)
{
    for (enum victim_policy each = 0; each < VICTIM_POLICIES; each++) {
        if (strcmp(name, victim_name(each)) == 0) {
            *policy = each;
            return true;
        }
    }
    return fail(error, "there is no such policy; choose " VICTIM_NAMES);
}

bool victim_is_brokered(enum victim_policy policy)
{
    return policy == VICTIM_GRR || policy == VICTIM_SB;
}

/* A counter, hashed, so that neighbouring seeds give unrelated streams. */
static uint64_t draw(uint64_t *chance)
{
    const uint64_t odd = UINT64_C(0xd6e8feb86659fd93);
    uint64_t bits = *chance += odd;
    for (int round = 0; round < 2; round++)
        bits = (bits ^ bits >> 32) * odd;
    return bits ^ bits >> 32;
}

static uint32_t ahead(const struct victim_view *view, uint64_t steps)
{
    return (uint32_t)((view->self + steps) % view->count);
}

static uint32_t reach(uint32_t count)
{
    return count < 5 ? 1 : count / 5;
}

static uint32_t dimensions(uint32_t count)
{
    return 32 - (uint32_t)__builtin_clz(count - 1);
}

static uint32_t next_in_window(struct victim *victim, const struct victim_view *view)
{
    const uint32_t side = reach(view->count);
    const uint32_t turn = victim->turn++ % (2 * side);
    return ahead(view, turn < side ? turn + 1 : view->count - (2 * side - turn));
}

static uint32_t next_in_graph(struct victim *victim, const struct victim_view *view)
{
    if (view->neighbours)
        return view->neighbour_count ? view->neighbours[victim->turn++ % view->neighbour_count]
                                     : VICTIM_NONE;
    for (;;) {
        const uint32_t corner = view->self ^ 1U << victim->turn++ % dimensions(view->count);
        if (corner < view->count)
            return corner;
    }
}

uint32_t victim_choose(struct victim *victim, const struct victim_view *view)
{
    if (view->count < 2)
        return VICTIM_NONE;
    switch (victim->policy) {
    case VICTIM_ARR:
        return ahead(view, 1 + victim->turn++ % (view->count - 1));
    case VICTIM_NN:
        return next_in_window(victim, view);
    case VICTIM_NN_GRAPH:
        return next_in_graph(victim, view);
    default:
        return ahead(view, 1 + draw(&victim->chance) % (view->count - 1));
    }
}

uint32_t victim_round(enum victim_policy policy, const struct victim_view *view)
{
    if (view->count < 2)
        return 0;
    switch (policy) {
    case VICTIM_AUTO:
        return MIN(2 * dimensions(view->count), view->count - 1);
    case VICTIM_NN:
        return 2 * reach(view->count);
    case VICTIM_NN_GRAPH:
        return view->neighbours ? view->neighbour_count : dimensions(view->count);
    default:
        return view->count - 1;
    }
}

void victim_broker_note(struct victim_broker *broker, uint32_t peer, bool has_work)
{
    uint32_t at = 0;
    while (at < broker->donor_count && broker->donors[at] != peer)
        at++;
    if (at < broker->donor_count && !has_work) {
        broker->donors[at] = broker->donors[--broker->donor_count];
    } else if (at == broker->donor_count && has_work) {
        broker->donors = alloc_resize(broker->donors, at + 1, sizeof *broker->donors);
        broker->donors[broker->donor_count++] = peer;
    }
}

uint32_t victim_broker_choose(struct victim_broker *broker, uint32_t thief, uint32_t count)
{
    if (count < 2)
        return VICTIM_NONE;
    victim_broker_note(broker, thief, false);
    if (broker->donor_count)
        return broker->donors[broker->turn++ % broker->donor_count];
    if (broker->turn % count == thief)
        broker->turn++;
    return broker->turn++ % count;
}

void victim_broker_clear(struct victim_broker *broker)
{
    free(broker->donors);
    *broker = (struct victim_broker){0};
}
