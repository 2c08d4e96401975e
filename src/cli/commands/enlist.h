/* `muster enlist` is the hidden command that `up` and `down` run on each SSH host, to start or stop
 * its nodes. Repeating it does no harm. `down` also calls enlist_leave() for this machine. */
#pragma once

#include "base/error.h"

/* What it prints when there was nothing to do. */
#define ENLIST_RUNNING "enlist: running\n"
#define ENLIST_COORDINATING "enlist: coordinating\n"
#define ENLIST_IDLE "enlist: idle\n"

/* Stops this home's worker on this host, then perhaps its coordinator, and waits for them.
 * *stopped tells whether any was running. */
bool enlist_leave(bool coordinator_too, bool *stopped, struct error *error);
