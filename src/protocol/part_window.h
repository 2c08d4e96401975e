/* Decides which source is asked for each part of one file, and puts the answers back in order.
 * store/pull.c runs it over real links, and the simulator under faults.
 *
 * Parts are asked for in order, so the first that is missing is always on its way. A source is
 * asked whenever it owes less than its quota, so a faster one sends more. A source that keeps all
 * the others waiting has its quota halved, and at a quota of one it is passed over for a while. */
#pragma once

#include "base/deque.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    PART_WINDOW_PARTS = 32,     /* that one source may hold */
    PART_WINDOW_FIRST_QUOTA = 4 /* for a source that others may join */
};

/* The caller sets quota, and zeroes the rest. */
struct part_source {
    uint32_t quota;
    uint32_t awaited;     /* parts that it owes */
    uint32_t held;        /* those, and the ones that it has sent and that are not released */
    uint64_t judged_from; /* earlier parts were asked for before its quota last fell */
    uint64_t rests_until; /* it is asked for no part before this one */
};

/* Parts are numbered from 0, and first <= arrived <= asked <= count. A zeroed window is empty. */
struct part_window {
    uint64_t first;   /* that is not released */
    uint64_t arrived; /* the first that has not */
    uint64_t asked;
    uint64_t count;
    struct deque parts; /* from first to asked */
    struct deque sources;
};

/* Forgets every part, and keeps the sources. */
void part_window_reset(struct part_window *window, uint64_t first, uint64_t count);
void part_window_add(struct part_window *window, struct part_source *source);
/* The first part that it owes, and all after that, are asked for again. */
void part_window_remove(struct part_window *window, struct part_source *source);

bool part_window_may_ask(const struct part_window *window, const struct part_source *source);
/* Returns the part to ask it for. */
uint64_t part_window_ask(struct part_window *window, struct part_source *source);
bool part_window_awaits(const struct part_window *window, const struct part_source *source,
                        uint64_t index);
/* Of an awaited part. Takes data, which is from malloc. */
void part_window_arrive(struct part_window *window, uint64_t index, void *data);
/* Of a part before arrived. It lasts until it is released, or the window is reset. */
void *part_window_data(const struct part_window *window, uint64_t index);
/* The first part has been written. */
void part_window_release(struct part_window *window);
void part_window_free(struct part_window *window);
