/* The other nodes of one run: the hosts of -S, or the ranks of mpirun or srun. */
#pragma once

#include "client/client.h"
#include "node/node.h"
#include "spec/plan/plan.h"

/* All three must outlive the fleet. The node has a store. */
NEVER_NULL struct fleet *fleet_new(const struct plan *plan, struct node *node,
                                   struct client *client);
/* It needs fleet_close() even after a failure. */
bool fleet_start(struct fleet *fleet, struct error *error);

/* The rest do nothing with NULL. */

/* Follows the hosts' slots, and fails the run if no host can go on with it. */
void fleet_check(struct fleet *fleet);
/* Stops or resumes taking the hosts' output. */
void fleet_hold(struct fleet *fleet, bool held);
/* After node_finish(). The agents end with their links. */
void fleet_close(struct fleet *fleet);
/* After loop_close(). Returns when no ssh is left. */
void fleet_free(struct fleet *fleet);
