/* Shared by query_server.c, which keeps each request until it can be answered, and by
 * query_server_fill.c and live_output.c, which know what each kind asks for. */
#pragma once

#include "base/deque.h"
#include "node/backup/backup_server.h"
#include "node/coordinator/query_server.h"
#include "node/coordinator/rate_sampler.h"
#include "node/coordinator/sweeper.h"

/* A request that has no answer yet. */
struct parked {
    uint64_t peer;
    Wire__Request *request;
    uint64_t sweep;
    uint64_t write; /* of an invitation or a revocation, which must be durable first */
    char *token;
    uint32_t idle_ticks;
    /* Of a request for live output. */
    uint64_t peek; /* its id with the workers, or 0 until they have been asked */
    size_t asked;
    size_t answered;
    struct deque excerpts;
    size_t excerpt_bytes;
};

struct query_server {
    struct node *node;
    struct gateway *gateway;
    struct sql sql;
    struct sweeper sweeper;
    struct backup_server backup_server;
    struct rate_sampler rate_sampler;
    struct deque parked;
    uint64_t last_peek;
    uv_timer_t timer;
};

/* Takes the text. */
void query_server_warn(const struct query_server *query_server, char *text);
/* False if the request must wait. tick says that the query server's timer is asking. */
bool query_server_fill(struct query_server *query_server, struct parked *parked, bool tick,
                       Wire__Response *response);

/* These are live_output.c's. The first is query_server_fill() for such a request. */
bool live_output_fill(struct query_server *query_server, struct parked *parked, bool tick,
                      Wire__Response *response);
/* Takes a worker's answer to that request. */
void live_output_take(struct parked *parked, const Wire__Peek *answer);
