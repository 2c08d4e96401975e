/* Sets of tasks, as `muster cancel` and `retry` name them and a job's steering keeps them. A set is
 * a list of spans that are in order and do not touch, so a search in it is binary. */
#pragma once

#include "wire/steering.pb-c.h"

#include <stdbool.h>

enum { SPANS_MAX = 100000 };
#define SPANS_LAST ((uint64_t)INT64_MAX - 1)

/* A zeroed one is empty. One from spans_combine() owns its items, as a message would. */
struct spans {
    Wire__Span **items;
    size_t count;
};

enum spans_operation { SPANS_UNION, SPANS_DIFFERENCE };

struct spans spans_combine(struct spans one, enum spans_operation operation, struct spans other);
/* The first span that ends at or after seq, or NULL. */
const Wire__Span *spans_find(struct spans spans, uint64_t seq);
/* Whether any of those tasks is in the set. */
bool spans_overlap(struct spans spans, uint64_t first, uint64_t count);
uint64_t spans_count_tasks(struct spans spans);
/* Whether a peer's list is such a set. */
bool spans_check(struct spans spans);
void spans_free(struct spans *spans);
