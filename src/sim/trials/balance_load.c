#include "sim/trials/balance_load.h"

#include "base/units.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_TASKS = 100000000, TASK_NS = 1000000, UTS_TASK_NS = 1000 };

/* What follows "word:", or the default after a bare word. NULL for any other text. */
static const char *detail(const char *text, const char *word, const char *usual)
{
    const size_t size = strlen(word);
    if (strncmp(text, word, size) != 0)
        return NULL;
    return text[size] == ':' ? text + size + 1 : text[size] ? NULL : usual;
}

bool balance_load_parse(const char *text, struct balance_load *load, struct error *error)
{
    *load = (struct balance_load){.shape = BALANCE_UTS, .task_ns = UTS_TASK_NS};
    const char *tree = detail(text, "uts", "T3");
    if (uts_find(tree ? tree : text, &load->tree)) {
        snprintf(load->name, sizeof load->name, "uts:%s", tree ? tree : text);
        return true;
    }
    const char *flat = detail(text, "flat", "1000"), *uneven = detail(text, "uneven", "1000");
    load->shape = flat ? BALANCE_FLAT : uneven ? BALANCE_UNEVEN : BALANCE_FIXED;
    load->task_ns = TASK_NS;
    if (!units_count(flat     ? flat
                     : uneven ? uneven
                              : text,
                     MAX_TASKS, &load->tasks, error) ||
        !load->tasks)
        return fail(error,
                    "--workload takes paper, N, flat:N, uneven:N or uts:TREE, where N is from 1 to "
                    "%d and TREE is " UTS_NAMES,
                    MAX_TASKS);
    snprintf(load->name, sizeof load->name, "%s%u",
             flat     ? "flat:"
             : uneven ? "uneven:"
                      : "",
             (unsigned)load->tasks);
    return true;
}

size_t balance_load_bytes(const struct balance_load *load)
{
    return load->shape == BALANCE_UTS ? sizeof(struct uts_node) : 0;
}

void balance_load_begin(const struct balance_load *load, const struct work_set_kind *kind,
                        uint32_t nodes, struct work_set *work_set)
{
    struct uts_node root = uts_root(&load->tree);
    const size_t count = load->shape == BALANCE_UTS     ? 1
                         : load->shape == BALANCE_FIXED ? load->tasks
                                                        : load->tasks * nodes;
    work_set_add(kind, work_set, &(struct work_set){(char *)&root, .count = count});
}

static void expand(const struct uts_tree *tree, const struct work_set_kind *kind,
                   struct work_set *work_set)
{
    struct uts_node node, child;
    memcpy(&node, work_set->subtasks + work_set->count * sizeof node, sizeof node);
    for (uint32_t i = 0, children = uts_children(tree, &node); i < children; i++) {
        uts_child(&node, i, &child);
        work_set_add(kind, work_set, &(struct work_set){(char *)&child, .count = 1});
    }
}

uint64_t balance_load_run(const struct balance_load *load, const struct work_set_kind *kind,
                          struct work_set *work_set, struct rng *rng)
{
    work_set->count--;
    if (load->shape == BALANCE_UTS)
        expand(&load->tree, kind, work_set);
    if (load->shape != BALANCE_UNEVEN)
        return load->task_ns;
    const double draw = (double)rng_between(rng, 1, UINT32_MAX) / UINT32_MAX;
    return 1 + (uint64_t)(-log(draw) * (double)load->task_ns);
}
