/* Runs a worker that serves a single run and ends with its link to it. `muster agent` calls it on
 * an SSH host, and so does every rank but 0. Both functions return an exit status. */
#pragma once

#include "daemon/node_host.h"
#include "launch/rendezvous.h"

/* id is the one that the run knows it by. The descriptors stay the caller's, and may be one. */
int agent_run(const struct node_host_options *options, uint64_t id, int read_fd, int write_fd);
/* It waits for rank 0's token, enrols, and dials rank 0 over TLS. */
int agent_run_dialling(const struct node_host_options *options, uint64_t id,
                       const struct rendezvous *rendezvous, uint64_t patience_ms);
