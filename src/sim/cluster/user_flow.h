/* Gives the tasks of some graphs a Flow: they read what their predecessors have printed or
 * returned, and may be reused. Each run of such a task prints its own id, so a value shows which
 * run it came from, and a stale one is found. Tasks share a few recipes, also between jobs, so that
 * some have one fingerprint. */
#pragma once

#include "sim/cluster/user.h"

/* For a graph whose predecessors and files are drawn. It takes nothing from the seed's numbers. */
void user_flow_draw(struct user *user);
/* NULL if the task has none. The caller frees it. */
Wire__Flow *user_flow_new(const struct user *user, const struct sim_task *sim_task);
/* The id of the run that printed it, or 0 if it is empty. */
uint64_t user_flow_value_of(const Wire__Output *output);
/* Stands for the values that a bound task has got. */
uint64_t user_flow_values_given(const Wire__Task *task);
/* The same for those that it must get, by its predecessors' results in the ledger. */
uint64_t user_flow_values_due(const struct user *user, const struct sim_task *sim_task);
