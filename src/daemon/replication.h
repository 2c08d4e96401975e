/* What `muster serve` does as one of several coordinators. It stands by until it is elected, and
 * only then makes its node and gateway, as a lone coordinator does after a restart. When it loses
 * the lead it restarts itself, and so stands by again. Its slots are a
 * replica_worker.h, which none of that disturbs.
 *
 * A lone coordinator has one of these too, which does nothing until a second coordinator enrols. */
#pragma once

#include "daemon/node_host.h"
#include "daemon/replica_home.h"
#include "daemon/replica_worker.h"
#include "link/gateway.h"
#include "node/replica/replica_thread.h"

#include <stdatomic.h>

/* The owner sets the first five fields, and zeroes the rest. */
struct replication {
    struct node_host *host;
    const char *directory;
    struct ledger *ledger;
    bool recovers;
    bool joins;

    struct replicator replicator;
    struct replica_home home;
    struct replica_room room; /* once it is one of several */
    struct replica_worker worker;
    bool told_full; /* the node */
    int listener;   /* between replication_prepare() and the thread's start, if port is set */
    uint16_t port;
    struct address advertised;
    char *description;
    struct replica_thread *thread; /* NULL for a lone coordinator */
    struct replica_view view;
    struct gateway *gateway;                      /* once it leads */
    uint64_t roll_write;                          /* the gateway's last when the roll was set */
    void (*on_signal)(void *context, int number); /* the host's own */
    atomic_bool stopping;
};

/* After node_host_open(), for a home that is to join or has. It takes the port, and gives the host
 * its name. token and name may be NULL. */
bool replication_prepare(struct replication *replication, const char *token, const char *name,
                         const char *listen, const char *advertise, struct error *error);
/* Returns once it leads. If a signal ends the wait, the error has no code. */
bool replication_stand_by(struct replication *replication, struct error *error);
/* With the node started. If it has stood by, this is in place of gateway_listen(). */
void replication_attach(struct replication *replication, struct gateway *gateway);

/* The hooks of the gateway and the node. */
bool replication_expect_coordinator(struct replication *replication, struct error *error);
void replication_confirm_lead(struct replication *replication);
void replication_committed(struct replication *replication);
void replication_list(const struct replication *replication, Wire__Response *page);
/* False if the pool could not go on without the coordinator of that name. */
bool replication_check_revocation(const struct replication *replication, const char *name,
                                  struct error *error);

/* The first comes before the node finishes. The second hands over, once it has. */
void replication_begin_stop(struct replication *replication);
void replication_stop(struct replication *replication);
