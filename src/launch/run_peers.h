/* Lets the workers of one run fetch files from each other.
 *
 * The run makes an authority that lasts as long as it does, and whose key is never stored. Over
 * each worker's own link it sends that worker a certificate. The worker then listens, for file
 * links alone, and only to holders of such a certificate. */
#pragma once

#include "daemon/node_host.h"
#include "link/credentials.h"

/* The run's side. It starts zeroed. */
struct run_peers {
    struct credentials authority;
};

/* Whether the workers of this job may come to want a file that another of them has. */
bool run_peers_are_useful(const Wire__Job *spec, size_t workers);
/* Before anything else is sent to that worker. */
void run_peers_grant(struct run_peers *peers, struct link *link, uint64_t worker, bool one_machine);
void run_peers_free(struct run_peers *peers);

/* A worker's side. It starts zeroed. */
struct run_peer {
    char *directory; /* of its credentials */
    struct file_links *links;
    struct gateway *gateway;
};

/* After a failure the worker goes on as before, and fetches from the run. link is the one to that.
 */
void run_peer_start(struct run_peer *peer, struct node_host *host, const struct link *link,
                    const Wire__PeerGrant *grant);
/* After node_host_finish(). */
void run_peer_close(struct run_peer *peer);
