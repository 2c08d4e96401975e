/* What the parts of the fleet share: run_hosts.c follows the hosts, whatever links them, and
 * run_hosts_ssh.c and run_hosts_ranks.c bring them. */
#pragma once

#include "launch/run_hosts.h"
#include "link/link.h"

struct host {
    struct fleet *fleet;
    struct link_peer peer;
    const struct login *login; /* NULL for a rank, as is errand */
    struct errand *errand;
    struct link *link;
    bool opened;
    bool ended; /* no link will come from it */
};

struct fleet {
    const struct plan *plan;
    struct node *node;
    struct client *client;
    struct convoy *convoy;   /* for SSH hosts */
    struct gateway *gateway; /* for ranks that dial */
    uint64_t started_ms;
    struct host *hosts;
    size_t count;
    uint32_t slots;
    bool held;
    bool closed;
};

/* The next host, whose id follows the last one's. */
struct host *fleet_add(struct fleet *fleet, const char *name, const char *medium);
/* Hooks for a link whose user is a host. The last is false once the fleet has closed. */
void fleet_attach(struct link *link);
void fleet_receive(struct link *link, const void *bytes, size_t size);
bool fleet_detach(struct link *link);
/* Tells the user, and gives the host up. */
void fleet_lose(struct host *host, const char *why);

bool fleet_call_hosts(struct fleet *fleet, struct error *error);
bool fleet_link_ranks(struct fleet *fleet, struct error *error);
/* Gives up the ranks that are too long in dialling. */
void fleet_await_ranks(struct fleet *fleet);
void fleet_close_door(struct fleet *fleet);
