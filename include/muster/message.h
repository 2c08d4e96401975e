/* Messages between the members of a group, and between the threads of each.
 *
 * A group is several copies of one program: on this host, on a pool (--pool) or on the ranks of
 * mpirun. The tasks of `muster submit --together` are one too, and may be different programs.
 *
 * A sender opens regions of its memory to a port, and waits. The receiver moves bytes from
 * and to them, and its reply closes them. All else here is made of that.
 *
 *     muster_group *group = muster_group_open(&argc, argv, 2);
 *     muster_find(group, "adder", &adder, 1, 5000);
 *     muster_call(group, adder, terms, sizeof terms, &sum, &(size_t){sizeof sum}, 5000);
 *
 * Any thread may call any of these, but one at a time may use a message or a request. Messages from
 * one member to one port arrive in order and once. A timeout counts from the call that is given it.
 * Bytes travel as they are, so the machines must have one architecture. */
#pragma once

#include "muster.h"

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct muster_group muster_group;
typedef struct muster_port muster_port;
typedef struct muster_request muster_request;
struct muster_reduction; /* see search.h */

/* After any but the first, muster_error() has a sentence. */
enum muster_status {
    MUSTER_OK = 0,
    MUSTER_INVALID = -1,     /* a wrong argument, or a move beyond a region's bounds or rights */
    MUSTER_TIMEOUT = -2,     /* whether the other side has acted is unknown */
    MUSTER_GONE = -3,        /* the member has died or left, or the port is closed */
    MUSTER_REFUSED = -4,     /* by the receiver */
    MUSTER_REVOKED = -5,     /* the sender no longer waits */
    MUSTER_SPLIT = -6,       /* no majority of the replicas gave one answer */
    MUSTER_OVERWRITTEN = -7, /* --check: a buffer changed while it was handed over */
};

enum { MUSTER_READ = 1, MUSTER_WRITE = 2 };
enum { MUSTER_MAX_REGIONS = 16, MUSTER_MAX_REPLICAS = 15 };

struct muster_region {
    void *bytes;
    size_t size;
    unsigned rights; /* the receiver's; they matter only to a sender */
    size_t moved;    /* set by the library: how far the region has been written */
};

struct muster_address {
    uint32_t member;
    uint32_t port;
};

/* Groups */

/* Call it first in main(), before any thread starts. It returns in each member, once all have
 * started. The process that the user started is no member, except under MPI and --together: it
 * waits for them, and exits as member 0 did. members is the number that --members overrides.
 *
 * It takes its options, which muster_group_usage() lists, out of argv. If argc is NULL, this
 * process is a group of one. Returns NULL on failure. */
muster_group *muster_group_open(int *argc, char **argv, uint32_t members);
const char *muster_group_usage(void);
/* From 0. */
uint32_t muster_member(const muster_group *group);
uint32_t muster_members(const muster_group *group);
/* From 1. It grows when --restarts starts all members again. */
uint32_t muster_attempt(const muster_group *group);
/* 0 once the member is known to have died or left. */
int muster_alive(muster_group *group, uint32_t member);
/* Once no other thread uses it. It delivers the replies that are under way, and frees every port,
 * message and request. Takes NULL. */
void muster_group_close(muster_group *group);

/* Ports */

/* A name has 1 to 255 bytes. Several ports may share one, as replicas do. NULL on failure. */
muster_port *muster_port_open(muster_group *group, const char *name);
/* Those who wait at it, and those who send to it, get MUSTER_GONE. Takes NULL. */
void muster_port_close(muster_port *port);
/* Waits until count ports have this name, and gives them in the order of their members. */
enum muster_status muster_find(muster_group *group, const char *name, struct muster_address *found,
                               size_t count, uint32_t timeout_ms);
/* How many messages wait. It makes no system call and takes no lock. */
size_t muster_check(const muster_port *port);

/* The synchronous core */

struct muster_message {
    uint32_t from;
    size_t count;
    struct {
        size_t size;
        unsigned rights;
    } regions[MUSTER_MAX_REGIONS];
    muster_group *group;
    void *incoming_call; /* private */
};

/* Opens the regions until the reply. Once it has returned, nobody writes to them. */
enum muster_status muster_send(muster_group *group, struct muster_address to,
                               struct muster_region *regions, size_t count, uint32_t timeout_ms);
/* Waits for a message, and fills the count regions from its readable ones, in order and as far as
 * they fit. After MUSTER_OK the message needs a reply or a refusal. */
enum muster_status muster_receive(muster_port *port, struct muster_message *message,
                                  struct muster_region *regions, size_t count, uint32_t timeout_ms);
/* After a failure, what the destination holds is unknown. */
enum muster_status muster_movefrom(struct muster_message *message, size_t region, size_t offset,
                                   void *bytes, size_t size, uint32_t timeout_ms);
enum muster_status muster_moveto(struct muster_message *message, size_t region, size_t offset,
                                 const void *bytes, size_t size, uint32_t timeout_ms);
/* Writes the count regions to the message's writable ones, in order, and ends the message. If that
 * fails, the message is refused. MUSTER_OK does not prove that the sender was still waiting. */
enum muster_status muster_reply(struct muster_message *message, const struct muster_region *regions,
                                size_t count, uint32_t timeout_ms);
void muster_refuse(struct muster_message *message);

/* Remote procedure calls and rendezvous. A size that is passed by address is the room, and
 * afterwards what came. */

enum muster_status muster_call(muster_group *group, struct muster_address to, const void *question,
                               size_t size, void *answer, size_t *answer_size, uint32_t timeout_ms);
/* Returns 0, or anything else to refuse. */
typedef int muster_procedure(void *context, const void *question, size_t size, void *answer,
                             size_t *answer_size);
/* Answers one muster_call(), or a request with the same two regions, of up to 256 MiB each. */
enum muster_status muster_serve(muster_port *port, muster_procedure *procedure, void *context,
                                uint32_t timeout_ms);
/* Both return once the bytes have been handed across. If they do not fit, both get MUSTER_INVALID.
 */
enum muster_status muster_give(muster_group *group, struct muster_address to, const void *bytes,
                               size_t size, uint32_t timeout_ms);
enum muster_status muster_take(muster_port *port, void *bytes, size_t *size, uint32_t timeout_ms);

/* Requests go on while the program computes. Each ends by its timeout, and must be collected. Those
 * that cannot start are NULL, which muster_collect() passes on as MUSTER_INVALID. */

/* muster_give() without the wait. It takes the right to write: *buffer is NULL until the request
 * is collected, and must stay where it is. It waits only while the port owes this member 64
 * replies. */
muster_request *muster_post(muster_group *group, struct muster_address to, void **buffer,
                            size_t size, uint32_t timeout_ms);
/* The same with a copy, so the bytes stay the caller's. */
muster_request *muster_post_copy(muster_group *group, struct muster_address to, const void *bytes,
                                 size_t size, uint32_t timeout_ms);
/* muster_take() without the wait. It takes *buffer likewise, and sets *size when it is collected.
 */
muster_request *muster_expect(muster_port *port, void **buffer, size_t *size, uint32_t timeout_ms);
/* A remote service request: muster_send() to each replica, on copies of the regions. An answer
 * counts once more than half have given it, byte for byte. Only a muster_collect() that succeeds
 * writes to the regions, which must last until then, with their array. */
muster_request *muster_ask(muster_group *group, const struct muster_address *replicas,
                           size_t replica_count, struct muster_region *regions, size_t count,
                           uint32_t timeout_ms);
/* The index of a request that has ended, or else a status below 0. NULLs are passed over. */
int muster_wait_any(muster_request *const *requests, size_t count, uint32_t timeout_ms);
/* Waits for its end, gives back its buffer, and frees it. */
enum muster_status muster_collect(muster_request *request);

/* Collectives. Every member makes the same ones in the same order, from one thread at a time. After
 * a timeout, that member's later ones fail. */

/* The first two give MUSTER_GONE to those whose result depends on a dead member. */
enum muster_status muster_broadcast(muster_group *group, uint32_t root, void *bytes, size_t size,
                                    uint32_t timeout_ms);
/* total comes with this member's part, and gets that of all, the same to the bit on each. */
enum muster_status muster_reduce(muster_group *group, const struct muster_reduction *reduction,
                                 void *total, uint32_t timeout_ms);
/* The living member with the lowest bid, and of those the first. If one dies meanwhile, some may
 * name it and others not. */
enum muster_status muster_elect(muster_group *group, uint64_t bid, uint32_t *leader,
                                uint32_t timeout_ms);
/* A synchronous round. out and in have size bytes for each neighbour, and each neighbour must list
 * this member too. Nobody gets more than a round ahead of a neighbour. */
enum muster_status muster_round(muster_group *group, const uint32_t *neighbours, size_t count,
                                const void *out, void *in, size_t size, uint32_t timeout_ms);

#ifdef __cplusplus
}
#endif
