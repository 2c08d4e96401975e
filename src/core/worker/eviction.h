/* Decides which attempts stop for want of memory, from the driver's samples of what each uses.
 *
 * One that passes its --mem-limit fails. When the node is short, the one furthest over its
 * reservation stops, and the coordinator raises that or fails the task (core/coordinator/retry.h).
 * So only --memfree and the machine's owner have a task run again on the same terms. The first
 * leaves the oldest task running, and the second counts only where other programs took the memory.
 */
#pragma once

#include "wire/guardian.pb-c.h"

#include <stdbool.h>

struct attempt;
struct worker;
struct worker_job;

struct eviction {
    uint64_t margin_bytes;
    uint64_t others_bytes; /* that other programs used at the last sample */
    uint64_t heed_ms;      /* earlier samples may still count a task that has been stopped */
    bool is_overloaded;
};

/* Of one attempt. */
struct eviction_use {
    uint64_t bytes;
    uint64_t first_others_bytes; /* at its first sample */
    bool has_no_grace;           /* it has been ordered killed at once */
};

/* What all tasks may use together: the memory that the node has declared, or else UINT64_MAX. */
uint64_t eviction_node_bytes(const struct worker *worker);
/* An entry whose slot is 0 is of an attempt that has ended. */
void eviction_judge(struct worker *worker, const Wire__MemorySample *sample);
/* Whether the job's next task runs again with a reservation of its own, and earlier attempts use
 * some of that beyond theirs. Starting it would only have one of them stopped in its turn. */
bool eviction_holds_back(const struct worker *worker, const struct worker_job *worker_job);
/* The owner needs memory. If the tasks have filled it themselves, one stops as in a shortage. */
void eviction_yield(struct worker *worker);
/* Answers EVENT_OVERLOAD. It is the youngest attempt that stops, and its task runs again. */
void eviction_relieve(struct worker *worker, bool is_overloaded);
/* For every attempt that ends. If it was stopped for its memory, the result becomes a failure that
 * says so, and the caller frees the returned text after it; else it returns NULL. */
char *eviction_conclude(struct worker *worker, const struct attempt *attempt, bool killed,
                        Wire__Result *result);
