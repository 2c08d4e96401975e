/* Recovers the answers that a broadcast lacks, for broadcast.c. A relay that dies or hangs loses
 * the answers of its subtree, which may have another path. So once the echo is in, or overdue,
 * the coordinator asks each missing member for its answer again. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

struct broadcast;
struct broadcasts;

/* True while the coordinator should wait. */
bool broadcast_retry_advance(struct broadcast *broadcast);
void broadcast_retry_account(struct broadcast *broadcast, uint64_t node);
/* answer may be NULL. */
void broadcast_retry_reply(const struct broadcasts *all, uint64_t id, Wire__Answer *answer);
