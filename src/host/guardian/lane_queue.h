/* Takes a task from its START order to a thread that runs it. The node sends short tasks ahead,
 * and they wait here for a lane (a free slot), so that one follows another without a round trip
 * to the node. The guardian's threads call these with its lock held. */
#pragma once

#include "host/guardian/guardian_process.h"

/* Takes ownership of a START order. */
void lane_queue_add(struct guardian_process *guardian, Wire__Order *order);
/* Takes ownership of a KILL or WITHDRAW order. A task that has not started is reported at once. */
void lane_queue_kill(struct guardian_process *guardian, Wire__Order *order);
/* Starts the queued tasks for which there are lanes now. */
void lane_queue_admit(struct guardian_process *guardian);
/* Frees the number of a task's lane. Its thread calls this without the lock, before it reports the
 * end, since the node may at once start a task that should get the same number. */
void lane_queue_release(struct guardian_process *guardian, const struct guardian_task *task);
