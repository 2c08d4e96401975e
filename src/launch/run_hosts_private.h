/* This is private to the files behind run_hosts.h. run_hosts.c tracks the hosts, however they are
 * linked, and run_hosts_ssh.c and run_hosts_ranks.c make the links. */
#pragma once

#include "launch/pipe_sender.h"
#include "launch/run_hosts.h"
#include "launch/run_peers.h"
#include "link/link.h"

struct run_host {
    struct run_hosts *run_hosts;
    struct link_peer peer;
    const struct login *login; /* NULL for a rank, as is connection */
    struct connection *connection;
    struct link *link;
    bool opened;
    bool ended; /* no link will come from it */
};

struct run_hosts {
    const struct plan *plan;
    struct node *node;
    struct client *client;
    struct ssh_fanout *ssh_fanout; /* for SSH hosts */
    struct gateway *gateway;       /* for ranks that dial */
    struct run_peers run_peers;
    struct pipe_sender pipe_sender;
    bool one_machine;
    uint64_t started_ms;
    struct run_host *hosts;
    size_t count;
    uint32_t slots;
    bool is_sharing; /* a stream, among the slots that there were then */
    bool held;
    bool closed;
};

/* The next host, whose id follows the last one's. */
struct run_host *run_hosts_add(struct run_hosts *run_hosts, const char *name, const char *medium);
/* Hooks for a link whose user is a host. The last is false once run_hosts_close() has run. */
void run_hosts_attach(struct link *link);
void run_hosts_receive(struct link *link, const void *bytes, size_t size);
bool run_hosts_detach(struct link *link);
/* Tells the user, and gives the host up. */
void run_hosts_lose(struct run_host *host, const char *why);

bool run_hosts_link_ssh(struct run_hosts *run_hosts, struct error *error);
bool run_hosts_link_ranks(struct run_hosts *run_hosts, struct error *error);
/* Gives up on the ranks that have not dialled in time. */
void run_hosts_await_ranks(struct run_hosts *run_hosts);
void run_hosts_stop_listening(struct run_hosts *run_hosts);
