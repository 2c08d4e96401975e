#include "core/graph/graph_algo.h"

#include "base/alloc.h"
#include "core/graph/steps.h"

#include <string.h>

const struct wave_algorithm *wave_algorithm_at(size_t index)
{
    static const struct wave_algorithm *const all[] = {
        &wave_flood,    &wave_convergecast, &wave_echo,
        &wave_dijkstra, &wave_bellman_ford, &wave_synchronizer,
        &wave_min_id,   &wave_extinction,   &wave_merge};
    return index < COUNT_OF(all) ? all[index] : NULL;
}

const struct wave_algorithm *wave_algorithm_named(const char *name)
{
    const struct wave_algorithm *algorithm;
    for (size_t i = 0; (algorithm = wave_algorithm_at(i)); i++)
        if (strcmp(algorithm->name, name) == 0)
            break;
    return algorithm;
}

const char *wave_kind_name(enum wave_kind kind)
{
    static const char *const names[WAVE_KINDS] = {
        [WAVE_EXPLORE] = "explore", [WAVE_ECHO] = "echo",         [WAVE_ANNOUNCE] = "announce",
        [WAVE_PHASE] = "phase",     [WAVE_ACCEPT] = "accept",     [WAVE_REJECT] = "reject",
        [WAVE_CONNECT] = "connect", [WAVE_INITIATE] = "initiate", [WAVE_TEST] = "test",
        [WAVE_REPORT] = "report",   [WAVE_REROOT] = "reroot",     [WAVE_PULSE] = "pulse",
        [WAVE_LAST] = "last-pulse"};
    return names[kind];
}

struct wave wave_make(const struct wave_plan *plan, uint64_t id, struct wave_port *ports,
                      uint32_t degree, bool is_source)
{
    return (struct wave){.plan = plan,
                         .ports = ports,
                         .id = id,
                         .degree = degree,
                         .parent = WAVE_NO_PORT,
                         .depth = WAVE_UNREACHED,
                         .root = id,
                         .is_source = is_source};
}

void wave_inherit_tree(struct wave *wave, const struct wave *echo)
{
    wave_adopt(wave, echo->parent, echo->root, echo->depth);
    for (uint32_t port = 0; port < wave->degree; port++)
        wave->ports[port].edge = echo->ports[port].edge;
}

void wave_start(struct wave *wave)
{
    if (wave->awake)
        return;
    wave->awake = true;
    wave->plan->algorithm->start(wave);
    if (wave->plan->algorithm->in_rounds)
        rounds_start(wave);
}

void wave_receive(struct wave *wave, uint32_t port, const struct wave_note *note)
{
    wave_start(wave);
    if (wave->plan->algorithm->in_rounds)
        rounds_receive(wave, port, note);
    else
        wave->plan->algorithm->receive(wave, port, note);
}

void wave_free(struct wave *wave)
{
    fragment_free(wave->fragment);
    rounds_free(wave->rounds);
    wave->fragment = NULL;
    wave->rounds = NULL;
}
