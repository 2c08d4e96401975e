/* Connects a local run to its other workers, which are the hosts of -S or the ranks of mpirun or
 * srun. It keeps the client informed of their slots, warns of each that is lost, and fails the run
 * when none is left that can do its tasks. It also passes on the input of tasks that share a stream
 * or read the terminal. */
#pragma once

#include "client/client.h"
#include "node/node.h"
#include "spec/plan/plan.h"

/* All three must outlive the result. The node has a store. */
NEVER_NULL struct run_hosts *run_hosts_new(const struct plan *plan, struct node *node,
                                           struct client *client);
/* It needs run_hosts_close() even after a failure. */
bool run_hosts_start(struct run_hosts *run_hosts, struct error *error);

/* The rest do nothing with NULL. */

/* Follows the hosts' slots, and fails the run if no host can go on with it. */
void run_hosts_check(struct run_hosts *run_hosts);
/* Stops or resumes taking the hosts' output. */
void run_hosts_hold(struct run_hosts *run_hosts, bool held);
/* After node_finish(). The agents end with their links. */
void run_hosts_close(struct run_hosts *run_hosts);
/* After loop_close(). Returns when no ssh is left. */
void run_hosts_free(struct run_hosts *run_hosts);
