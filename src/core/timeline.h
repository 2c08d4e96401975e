/* The coordinator's past, as far as its ledger has it. A restore from an older copy shortens it.
 *
 * Every message to a client carries a position: the random id of this start, and how many of its
 * writes are durable. The client sends back the last that it saw. If that is not in the timeline,
 * the job numbers and cursors that the client holds may have come to mean something else, and the
 * driver refuses it. */
#pragma once

#include "base/map.h"
#include "wire/message.h"

#include <stdbool.h>

struct timeline {
    uint64_t start;  /* the id of this one; 0 outside a lasting pool */
    struct map past; /* the earlier ones, by id */
};

void timeline_recover(struct timeline *timeline, const Wire__Recovery *recovery);
/* True too for a message that has no position. */
bool timeline_includes(const struct timeline *timeline, const Wire__Message *message);
void timeline_free(struct timeline *timeline);
