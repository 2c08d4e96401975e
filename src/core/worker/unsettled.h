/* The results that a worker has made and that the coordinator has not yet called durable. Each
 * is kept, on disk if the worker is remote, and is sent again on every new link until it is
 * settled. So a finished task is not lost with a link, or with either node's restart (promise
 * 1). worker_job.c sends every result through here. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "wire/message.h"

#include <stdbool.h>

struct worker;

struct unsettled {
    struct map results; /* by lease */
    bool gathering;
    struct buffer gathered; /* pointers to those results that will go in one message */
    size_t gathered_bytes;
};

/* Sends the result if the link allows, and keeps it if it must outlast the link. */
void unsettled_send(struct worker *worker, Wire__Result *result);
/* Call this before each event. Results are held back for as long as more events follow at once. */
void unsettled_gather(struct worker *worker, bool more);
/* Keeps a copy of the result, in place of any other of its lease. */
void unsettled_keep(struct worker *worker, const Wire__Result *result);
/* Forgets the result, and lets its files go. */
void unsettled_settle(struct worker *worker, uint64_t lease);
void unsettled_resend(struct worker *worker, uint64_t lease);
void unsettled_resend_all(struct worker *worker);
void unsettled_free(struct unsettled *unsettled);
