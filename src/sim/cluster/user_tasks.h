/* Says what each task of a user is: what it needs, and how it is written in an offer. user.c sends
 * the offers, and the audit compares what the pool does with the same facts. */
#pragma once

#include "sim/cluster/user.h"

/* The job's needs, with those of that kind of task in their place. */
struct sim_needs user_tasks_needs(const struct user *user, uint32_t kind);
/* How many tasks of that kind the computer can run at once. */
uint64_t user_tasks_fit(const struct user *user, uint32_t kind, const struct computer *computer);
uint32_t user_tasks_tries(const struct user *user, const struct sim_task *sim_task);
/* Whether the ledger has the task, waiting, and each of its predecessors as done. */
bool user_tasks_is_ready(const struct user *user, const struct sim_task *sim_task);

/* An offer of the tasks after last_task, for the caller to free. Its ranges differ each time. */
Wire__Offer *user_tasks_offer(const struct user *stage, uint64_t last_task, uint64_t most);
/* Whether the arguments and the key are those that the user gave to the task of that id. */
bool user_tasks_is_own(const struct user *user, const Wire__Task *task);
