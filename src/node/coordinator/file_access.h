/* Decides who gets a file from the coordinator's store. An admin gets any, a user those of their
 * own jobs, and a worker those of the jobs that are lent to it or through it.
 *
 * A worker may ask early: before the ledger has the task that it was lent, or, after a restart,
 * before the coordinator has heard what it holds. So its request waits, and is looked at again. */
#pragma once

#include "base/deque.h"
#include "node/node.h"

enum { FILE_ACCESS_WAIT_MS = 30000 };

struct file_access {
    struct node *node;
    struct sql *sql;
    struct map waiting; /* a deque of requests for each worker, in their order */
    struct map grants;  /* for each peer, a deque of the files that it is being sent */
    uv_timer_t timer;
};

void file_access_start(struct file_access *files, struct node *node, struct sql *sql);
/* False if the transfer was refused or waits, and true if the caller should pass it on. */
bool file_access_admit(struct file_access *files, uint64_t peer, const Wire__Transfer *transfer);
/* The node's hooks of the same names. */
bool file_access_may_name(struct file_access *files, uint64_t client, const struct blob *blob);
void file_access_committed(struct file_access *files);
void file_access_peer_gone(struct file_access *files, uint64_t peer);
void file_access_stop(struct file_access *files);
