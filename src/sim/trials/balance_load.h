/* Defines the workloads of `muster sim balance`. balance.c asks it for the first tasks of a
 * search, and to run each task. */
#pragma once

#include "base/error.h"
#include "protocol/search/work_set.h"
#include "sim/rng.h"

#include <uts/tree.h>

enum balance_shape { BALANCE_FIXED, BALANCE_FLAT, BALANCE_UNEVEN, BALANCE_UTS };

struct balance_load {
    char name[32];
    enum balance_shape shape;
    uint64_t tasks; /* in all if it is fixed, else for each node */
    struct uts_tree tree;
    uint64_t task_ns;
};

/* N, flat[:N], uneven[:N] or uts[:TREE]. */
bool balance_load_parse(const char *text, struct balance_load *load, struct error *error);
/* Of one task. */
size_t balance_load_bytes(const struct balance_load *load);
void balance_load_begin(const struct balance_load *load, const struct work_set_kind *kind,
                        uint32_t nodes, struct work_set *work_set);
/* Replaces the newest task with its children, and returns how many nanoseconds it takes. */
uint64_t balance_load_run(const struct balance_load *load, const struct work_set_kind *kind,
                          struct work_set *work_set, struct rng *rng);
