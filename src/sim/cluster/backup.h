/* Copies the hub's home and restores it, as a fault of chaos.c. The audit's notes of what the
 * ledger holds go back with the ledger, while workers and users keep all that they have learned
 * since. */
#pragma once

#include "base/deque.h"
#include "base/names.h"

#include <stdint.h>

struct sim;

struct backup {
    struct ledger *ledger; /* NULL until one is taken */
    struct names voter_records;
    struct deque jobs; /* a note for each user that there was */
    uint64_t restores;
};

/* Replaces the last. */
void backup_take(struct sim *sim);
/* The hub is down, and none of its messages is still under way. */
void backup_restore(struct sim *sim);
void backup_free(struct backup *backup);
