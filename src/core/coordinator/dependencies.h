/* Holds back the tasks of a graph until their predecessors have succeeded. A predecessor has a
 * lower id, and tasks come into memory in the order of ids. So the state of every predecessor is
 * known when a task arrives, and the ledger needs no counts.
 *
 * A task behind one that has failed never runs. It fails as blocked, and so do those behind it,
 * until a retry makes them all wait again. task_queue.c passes each arriving task through here, and
 * result_commit.c each final result. */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "base/map.h"
#include "wire/write.pb-c.h"

#include <stdbool.h>
#include <stdint.h>

struct job;

/* With this much in blocked tasks, later ones stay in the ledger. */
enum { DEPENDENCIES_MAX_BYTES = 16 << 20 };

/* Of one job. Zeroed, it is ready. */
struct dependencies {
    struct buffer states;     /* a byte for each task up to the last that has arrived */
    struct map followers;     /* by predecessor, a list of edges */
    struct deque released;    /* blocked tasks whose predecessors are all final */
    struct deque uncommitted; /* the same, while those results must still become durable */
    size_t blocked;
    size_t blocked_bytes;
    size_t unloaded; /* tasks that a retry has reset, and that have yet to arrive again */
    struct map keys; /* the id of each task that was added with a key */
};

/* Whether the task is ready. If not, this keeps a copy, unless the job has the task already. */
bool dependencies_admit(struct job *job, const Wire__Task *task);
/* The task, or the range, has its final result. */
void dependencies_finish(struct job *job, const Wire__Task *task, const Wire__Result *result);
/* Whether a task waits for this one's result to be durable. */
bool dependencies_await_commit_of(const struct job *job, const Wire__Task *task);
/* Passes the released tasks to flow/flow_queue.h, or fails them as blocked. */
void dependencies_advance(struct job *job);

/* These two take an answer from the ledger: to a Load, and to the retry of a running job. */
void dependencies_note_failed(struct dependencies *dependencies, const Wire__Loaded *loaded);
void dependencies_retry(struct job *job, const Wire__Loaded *loaded);
/* These two also count the tasks that are in the flow queue. */
bool dependencies_are_full(const struct job *job);
bool dependencies_hold_any(const struct job *job);

bool dependencies_has_ended(const struct job *job, uint64_t task);

/* 0 if no task has come with that key. */
uint64_t dependencies_find_key(const struct dependencies *dependencies, uint64_t key);
void dependencies_add_key(struct dependencies *dependencies, uint64_t key, uint64_t task);
void dependencies_free(struct dependencies *dependencies);
