/* Keeps one of several coordinators alive on a full disk. It cannot take back a write, since others
 * may have that. So a write that finds no room gets a step of the reserve
 * (node/coordinator/reserve.h), and when none is left it waits, which the others take for a freeze.
 * Any thread may call these. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* The owner sets the first three fields, and initialises the lock. */
struct replica_room {
    char *reserve;
    void (*note)(void *context, const char *text);
    void *context;
    pthread_mutex_t lock; /* of that file */
    atomic_bool is_short; /* since a write found no room, and until the reserve is whole again */
    atomic_bool waits;    /* it has said so */
    atomic_bool gives_up; /* the process is stopping, so a write fails and does not wait */
};

/* Covers this thread's writes to databases. NULL ends that. */
void replica_room_cover(struct replica_room *room);
/* Tries to make the reserve whole, and sets is_short. */
void replica_room_check(struct replica_room *room);
