/* Answers the requests of `muster backup` in a running coordinator. It makes one backup at a time,
 * on libuv's pool and one part ahead of its reader, and holds off the store's sweeps meanwhile. */
#pragma once

#include "node/backup/backup_writer.h"
#include "store/store.h"
#include "wire/message.h"

#include <stdatomic.h>
#include <uv.h>

/* The owner sets the first six fields, and zeroes the rest. */
struct backup_server {
    uv_loop_t *loop;
    struct store *store;
    const char *ledger_path; /* in the pool's directory */
    void *context;
    void (*ready)(void *context); /* a request that had to wait may now have its answer */
    void (*ended)(void *context); /* sweeps work again */

    enum { BACKUP_SERVER_IDLE, BACKUP_SERVER_WORKING, BACKUP_SERVER_READY } state;
    uint64_t peer;
    uint64_t sent_bytes;
    atomic_bool abandoned;
    bool stopped;
    /* The pool's, while it is working. */
    uv_work_t work;
    struct backup_writer *writer;
    struct buffer part;
    bool failed;
    struct error error;
};

/* False if the request must wait. */
bool backup_server_fill(struct backup_server *server, uint64_t peer, const Wire__Request *request,
                        Wire__Response *response);
void backup_server_peer_gone(struct backup_server *server, uint64_t peer);
/* It calls nothing any more, and has freed everything once the loop has ended. */
void backup_server_stop(struct backup_server *server);
