/* Keeps a task that holds a lock from outliving its lease. The node renews the lease, but may be
 * stopped or stuck when it runs out, so the guardian enforces the deadline too. All but the
 * first function need the guardian's lock. */
#pragma once

#include "host/guardian/guardian_process.h"

bool task_lease_is_over(const struct guardian_task *task);
/* Terminates each task whose lease is over. Returns whether any other has a lease that can end. */
bool task_lease_enforce(struct guardian_process *guardian);
/* Carries out a RENEW order. */
void task_lease_renew(struct guardian_process *guardian, const Wire__Order *order);
/* Carries out an EXPIRE order, and returns when the holders have ended. */
void task_lease_expire_all(struct guardian_process *guardian);
/* Once the node has gone: kills the holders of locks with no grace. */
void task_lease_kill_holders(struct guardian_process *guardian);
