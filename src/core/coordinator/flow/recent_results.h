/* The latest results of one graph, as far as later tasks may read them. The ledger has them all,
 * so these only spare a successor the wait for it. A zeroed struct is empty. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "wire/task.pb-c.h"

enum { RECENT_RESULTS_MAX_BYTES = 4 << 20 };

struct recent_results {
    struct map by_task;
    struct deque by_age; /* oldest first */
    size_t bytes;
};

/* Keeps a copy of the result of that one task. */
void recent_results_add(struct recent_results *recent, uint64_t task, const Wire__Result *result);
/* NULL if it is not there. The result has its exit code, node, standard output and files. */
const Wire__Result *recent_results_get(const struct recent_results *recent, uint64_t task);
/* The files of such a result that are at or below the name. */
Wire__File *const *recent_results_find_files(const Wire__Result *result, const char *name,
                                             size_t *count);
/* Drops the oldest until the rest are within the limit. Nothing else drops any. */
void recent_results_trim(struct recent_results *recent);
void recent_results_free(struct recent_results *recent);
