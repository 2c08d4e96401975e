/* The hosts of `run -S`: an agent on each, linked to the run's node by its ssh connection. */
#pragma once

#include "cli/plan.h"
#include "client/client.h"
#include "node/node.h"

/* All three must outlive the fleet. The node has a store. */
struct fleet *fleet_start(const struct plan *plan, struct node *node, struct client *client,
                          struct error *error);

/* The rest do nothing with NULL. */

/* Follows the hosts' slots, and fails the run if no host can go on with it. */
void fleet_check(struct fleet *fleet);
/* Stops or resumes taking the hosts' output. */
void fleet_hold(struct fleet *fleet, bool held);
/* After node_finish(). The agents end with their links. */
void fleet_close(struct fleet *fleet);
/* After node_close_loop(). Returns when no ssh is left. */
void fleet_free(struct fleet *fleet);
