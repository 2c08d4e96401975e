#include "core/directory/shapes.h"

#include "wire/proto.h"

#include <math.h>

enum {
    LEAST_SAMPLE = 100, /* of posts and queries, for a shape of one's own */
    LEAST_TO_KEEP = 10, /* which one node's renewals do not reach */
    QUERY_WEIGHT = 2,   /* since each is answered */
    CHANGE_PRICE = 3,   /* in messages for each member: two floods, and its word between them */
};

/* A new shape must save a tenth, so that it does not follow chance. */
#define LEAST_SAVING 0.1

struct choice {
    const Wire__Shapes *present;
    size_t nodes;
    uint64_t keys[SHAPES_MAX];
    double ratios[SHAPES_MAX];
    size_t count;
    bool changed;
};

/* 0 if it has none of its own. */
static double own_ratio(const Wire__Shapes *shapes, uint64_t key)
{
    for (size_t i = 0; i < shapes->n_keys; i++)
        if (shapes->keys[i] == key)
            return shapes->ratios[i];
    return 0;
}

static double ratio_of(const Wire__Shapes *shapes, const Wire__NameCount *name)
{
    const double own = own_ratio(shapes, name->key);
    const double shared = own_ratio(shapes, name->class_key);
    return own > 0 ? own : shared > 0 ? shared : 1;
}

/* At the extremes, a row or a column still has two members. */
static void lay_out(struct strategy *grid, size_t nodes, double ratio)
{
    const double most = fmax((double)nodes / 4, 1);
    strategy_init(grid, &(struct strategy_spec){STRATEGY_WEIGHTED_GRID, (uint32_t)nodes, 2,
                                                .weights = {1, fmin(fmax(ratio, 1 / most), most)}});
}

void shapes_grid_of(const Wire__Shapes *shapes, const Wire__NameCount *name, size_t nodes,
                    struct strategy *grid)
{
    lay_out(grid, nodes, ratio_of(shapes, name));
}

static double cost_at(const Wire__NameCount *count, size_t nodes, double ratio)
{
    struct strategy grid;
    lay_out(&grid, nodes, ratio);
    const double cost =
        count->posts * grid.sides[1] + QUERY_WEIGHT * count->queries * grid.sides[0];
    strategy_free(&grid);
    return cost;
}

/* False if the name or class gets no shape of its own. */
static bool consider(struct choice *choice, const Wire__NameCount *count)
{
    const bool has_own = own_ratio(choice->present, count->key) > 0;
    if (count->posts + count->queries < (has_own ? LEAST_TO_KEEP : LEAST_SAMPLE))
        return false;
    const double present = ratio_of(choice->present, count);
    const double best = (QUERY_WEIGHT * count->queries + 1) / (count->posts + 1);
    const double cost = cost_at(count, choice->nodes, present);
    const bool pays = cost - cost_at(count, choice->nodes, best) >
                      fmax(LEAST_SAVING * cost, CHANGE_PRICE * (double)choice->nodes);
    if (!pays && !has_own)
        return false;
    choice->keys[choice->count] = count->key;
    choice->ratios[choice->count++] = pays ? best : present;
    choice->changed = choice->changed || pays;
    return true;
}

Wire__Shapes *shapes_choose(const Wire__Shapes *present, const struct name_counts *counts,
                            size_t nodes)
{
    struct choice choice = {present, .nodes = nodes};
    struct name_counts classes = {0}; /* of the names that are left to them */
    struct deque list = name_counts_list(counts);
    for (const Wire__NameCount *count; (count = deque_pop_front(&list));)
        if (count->key == count->class_key || choice.count == SHAPES_MAX_NAMES ||
            !consider(&choice, count))
            name_counts_add_to_class(&classes, count);
    deque_free(&list, NULL);
    list = name_counts_list(&classes);
    while (list.count && choice.count < SHAPES_MAX)
        consider(&choice, deque_pop_front(&list));
    deque_free(&list, NULL);
    name_counts_free(&classes);
    Wire__Shapes next = WIRE__SHAPES__INIT;
    next.keys = choice.keys;
    next.ratios = choice.ratios;
    next.n_keys = next.n_ratios = choice.count;
    return choice.changed || choice.count != present->n_keys ? proto_copy(&next) : NULL;
}
