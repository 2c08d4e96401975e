/* One job in the coordinator's memory. The ledger holds its backlog, and this a window of it. */
#pragma once

#include "base/map.h"
#include "core/batch/halt.h"
#include "core/outbox.h"
#include "core/pace.h"

enum { JOB_WINDOW_TASKS = 4096, JOB_WINDOW_BYTES = 4 << 20 };

struct job {
    uint64_t id;
    uint64_t client;
    Wire__Job *spec;

    uint64_t last_task;   /* offered */
    uint64_t last_loaded; /* later ones are only in the ledger */
    bool loading;
    bool sealed;
    uint64_t total; /* for {##} */
    struct deque window;
    size_t window_bytes;

    struct deque unstored; /* offers whose commit the client waits for */

    struct map loans;  /* by task */
    struct map shares; /* by node: each worker that has been sent the spec */
    uint64_t recorded_running;

    struct pace pace;
    struct halt halt;
    Wire__Ended__Cause cause; /* COMPLETE until something stops it */
    char *trouble;
};

struct job *job_new(uint64_t client, const Wire__Submit *submit);
void job_offer(struct job *job, struct outbox *outbox, const Wire__Offer *offer);
void job_committed(struct job *job, struct outbox *outbox, uint64_t writes);
void job_refill(struct job *job, struct outbox *outbox);
void job_loaded(struct job *job, const Wire__Offer *loaded);
/* The caller owns the task. NULL when none may start now. */
Wire__Task *job_take(struct job *job);
/* Takes the task back, ahead of the others. */
void job_put_back(struct job *job, Wire__Task *task);
bool job_is_over(const struct job *job);
void job_free(void *pointer);
