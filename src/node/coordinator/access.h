/* Applies wire/rights.h to each message that reaches a pool's coordinator, before the core or the
 * query server sees it. It refuses what the sender may not ask, writes the sender's name into jobs
 * and requests, and logs who does what. Requests for stored files go to file_access.h. */
#pragma once

#include "node/coordinator/file_access.h"

struct access {
    struct node *node;
    struct sql *sql; /* a reader of the ledger */
    struct file_access files;
};

/* After node_start(). */
void access_start(struct access *access, struct node *node, struct sql *sql);
/* The node's admit hook. */
bool access_admit(struct access *access, Wire__Message *message);
/* Before node_finish(). It need not have started. */
void access_stop(struct access *access);
