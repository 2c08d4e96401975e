/* Copies the hub's home and restores it, as a fault of chaos.c. The audit's notes of what the
 * ledger holds go back with the ledger, while workers and users keep all that they have learned
 * since. */
#pragma once

#include "base/deque.h"
#include "base/names.h"

#include <stdint.h>

struct sim;

struct computer;

struct backup {
    struct ledger *ledger; /* NULL until one is taken */
    struct names voter_records;
    struct deque jobs; /* a note for each user that there was */
    uint64_t restores;
    uint64_t restored_ms;
};

/* Replaces the last. */
void backup_take(struct sim *sim);
/* The hub is down, and none of its messages is still under way. */
void backup_restore(struct sim *sim);
/* The computer has a route to the hub. If it is late after a restore, it has been stranded: with
 * the voters of a roster that the hub has forgotten, it may have gone on granting locks, which the
 * hub has no way to know. Its locks are not judged until their leases have run out. */
void backup_note_route(struct computer *computer);
void backup_free(struct backup *backup);
