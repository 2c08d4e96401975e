/* A task that succeeds gives each child stage of its stage a task with the same id. The ledger
 * gets the result and those tasks in one write, so a restart has nothing to work out.
 * result_commit.c passes every final result of a pool's job through here. */
#pragma once

#include "base/deque.h"
#include "wire/message.h"

struct coordinator;
struct job;
struct staged_job_stage;

/* Of one child stage. */
struct handoff {
    struct deque late;        /* tasks that a Load in progress cannot see */
    struct deque uncommitted; /* those that wait for their write, with several coordinators */
};

/* Writes an accepted result, with any child tasks. task is its task, which piece lacks. */
void handoff_write(struct coordinator *coordinator, struct job *job, const Wire__Task *task,
                   const Wire__Piece *piece);
/* Queues the late tasks once the Load has been answered, and the others once they are durable. */
void handoff_place_late(struct staged_job_stage *stage);
void handoff_free(struct handoff *handoff);
