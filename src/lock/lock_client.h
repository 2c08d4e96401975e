/* Takes a lock, or reads or writes a value, from a libuv loop. Commands, the library and a
 * worker's tasks all use it. It sends its one request to a node again whenever the link comes
 * back, and tells the caller when a lease has run out. The process must ignore SIGPIPE. */
#pragma once

#include "host/file_semaphore.h"
#include "protocol/lease_client.h"

#include <uv.h>

struct lock_endpoint {
    enum {
        LOCK_ENDPOINT_LOCAL_SOCKET, /* a node of this machine */
        LOCK_ENDPOINT_POOL,         /* the coordinator, by an enrolled directory */
        LOCK_ENDPOINT_MACHINE, /* no pool: locks are files in the directory, and there are no values
                                */
    } kind;
    char *directory;
};

/* Never called from within a function here, and may call them. It does not hear NOTHING or AGAIN.
 * The lock request has ended unless the news is STALLED or HELD. A sole holder's seat is 1. */
typedef void lock_client_hook(void *context, enum lease_client_news news, const Wire__Reply *reply);

NEVER_NULL struct lock_client *lock_client_open(uv_loop_t *loop,
                                                const struct lock_endpoint *lock_endpoint,
                                                lock_client_hook *hook, void *context);
/* The request replaces any other. */
void lock_client_request(struct lock_client *lock_client, const Wire__LockRequest *lock_request);
void lock_client_lock(struct lock_client *lock_client, const char *name, uint32_t seats);
/* As lease_client_deadline_ms(), on clock_boot_ms(). */
uint64_t lock_client_deadline_ms(const struct lock_client *lock_client);
/* Queues for a lock of this machine alone, without a client. */
bool lock_client_join(struct file_semaphore *semaphore, const char *directory, const char *name,
                      uint32_t seats, struct error *error);
/* The descriptor that holds a lock of this machine alone, or -1. */
int lock_client_descriptor(const struct lock_client *lock_client);
/* Gives up the lock request, and the lock if it is held. The loop must run on to deliver that.
 * Takes NULL.
 */
void lock_client_close(struct lock_client *lock_client);
