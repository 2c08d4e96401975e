/* Decides which task gets each free slot. coordinator.c calls it once in each step.
 *
 * The first class in the order of ready.h looks for a worker with room, among those that have had a
 * vacancy since it last looked. If there is none, it may reserve one, and is parked. A new vacancy
 * wakes only the first parked class that could use it. So a step costs in proportion to the classes
 * and the workers that have changed. */
#pragma once

#include "wire/task.pb-c.h"

#include <stdbool.h>

struct coordinator;
struct job;
struct member;

/* Gives every worker what it has room for. Then lend_ahead.h fills the queues behind the slots. */
void lend_all(struct coordinator *coordinator);
/* Takes ownership of a task that has left the queue, and lends it. A task that cannot run fails
 * instead. With ahead, the worker has no slot for it yet. */
void lend_task(struct job *job, Wire__Task *task, struct member *member, bool ahead);
