/* `muster enlist` is the hidden command that `up` and `down` run on each SSH host, to start or stop
 * its nodes. Repeating it does no harm. `down` also calls remote_leave() for this machine.
 *
 * The host may run another release, so the command's name and the lines below must not change. */
#pragma once

#include "base/error.h"

/* What it prints when there was nothing to do. */
#define REMOTE_RUNNING "enlist: running\n"
#define REMOTE_COORDINATING "enlist: coordinating\n"
#define REMOTE_IDLE "enlist: idle\n"

/* Stops this home's worker on this host, then perhaps its coordinator, and waits for them.
 * *stopped tells whether any was running. */
bool remote_leave(bool coordinator_too, bool *stopped, struct error *error);
bool remote_stop_coordinator(struct error *error);
