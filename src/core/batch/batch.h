/* The coordinator: it holds the jobs, lends their tasks, and decides which result counts. */
#pragma once

#include "core/batch/job.h"
#include "core/outbox.h"

/* A worker, as the coordinator sees it. */
struct member {
    uint64_t node;
    Wire__Hello *capacity;
    size_t borrowed; /* tasks, of all jobs */
};

struct batch {
    struct outbox *outbox;
    struct deque jobs; /* in the order of submission */
    struct deque members;
};

void batch_receive(struct batch *batch, const Wire__Message *message);
void batch_committed(struct batch *batch, uint64_t writes);
void batch_loaded(struct batch *batch, const Wire__Offer *loaded);
/* Does whatever has become possible. */
void batch_advance(struct batch *batch);
void batch_free(struct batch *batch);

struct job *batch_job(const struct batch *batch, uint64_t id);
/* Starts no more of the job, and unless the cause lets them finish, kills what runs. */
void batch_stop(struct batch *batch, struct job *job, Wire__Ended__Cause cause);
