/* The worker borrows tasks from the coordinator, and runs them in its slots as its limits allow.
 * core.c passes it events, and then calls worker_advance().
 *
 * A task waits in worker_job.c, passes start_gate.c, and runs in slots.c. Its result stays in
 * unsettled.c until the coordinator has made it durable. Each module writes only the struct that
 * its own header declares. */
#pragma once

#include "core/outbox.h"
#include "core/worker/coordinator_link.h"
#include "core/worker/owner.h"
#include "core/worker/slots.h"
#include "core/worker/unsettled.h"
#include "core/worker/worker_job.h"

#include <stdbool.h>

struct worker {
    struct outbox *outbox;
    Wire__Hello *capacity;    /* NULL until the driver has given it */
    struct deque worker_jobs; /* oldest first */

    struct coordinator_link link;
    struct slots slots;
    struct unsettled unsettled;
    struct start_gate start_gate;
    struct eviction eviction;
    struct owner owner;
    struct brokerage brokerage;
};

void worker_init(struct worker *worker, struct outbox *outbox);
void worker_set_capacity(struct worker *worker, const Wire__Hello *capacity);
/* False if the message is not for a worker. */
bool worker_receive(struct worker *worker, const Wire__Message *message);
/* Answers EFFECT_PREPARE. trouble is NULL if the job's tasks can start. */
void worker_prepared(struct worker *worker, uint64_t job, const char *trouble);
/* The user has had the whole node stopped for that long, which no timeout counts. */
void worker_unpaused(struct worker *worker, uint64_t paused_ms);
/* Does whatever has become possible. */
void worker_advance(struct worker *worker);
/* The latest job of that number, or NULL. */
struct worker_job *worker_find_job(const struct worker *worker, uint64_t job);
void worker_free(struct worker *worker);
