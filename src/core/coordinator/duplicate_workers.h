/* Tells a worker that has restarted from a second process with a copy of its home.
 *
 * Either way a new incarnation says Hello under the member's certificate, and its link displaces
 * the old one. So that Hello waits a few ticks. A dead predecessor stays silent, and the newcomer
 * takes its place. A live one dials again, and the newcomer is refused. Meanwhile the member's
 * loans stand, so a copy costs no task. */
#pragma once

#include "base/buffer.h"
#include "wire/message.h"

#include <stdbool.h>

enum { DUPLICATE_WORKERS_WAIT_TICKS = 3, DUPLICATE_WORKERS_MAX = 256 };

/* Of one member. Zeroed, it is ready. */
struct duplicate_workers {
    struct buffer known;
    bool on_circuit;      /* the process that spoke last is not the member's own */
    Wire__Hello *waiting; /* its report, unless it was refused */
};

/* Takes a Hello of another incarnation than the member's. False if that must be refused. */
bool duplicate_workers_hear(struct duplicate_workers *duplicate_workers, const Wire__Hello *hello);
/* The same, for one that only says what has changed. */
void duplicate_workers_update(struct duplicate_workers *duplicate_workers,
                              const Wire__Hello *hello);
/* The member's own incarnation has said Hello again. */
void duplicate_workers_hear_incumbent(struct duplicate_workers *duplicate_workers);
/* The circuit has ended. */
void duplicate_workers_unlink(struct duplicate_workers *duplicate_workers);
void duplicate_workers_clear(struct duplicate_workers *duplicate_workers);
