/* Work moves as loans. The coordinator remembers each until a result repays it. */
#pragma once

#include "core/batch/batch.h"
#include "core/batch/share.h"

struct loan {
    struct share *share;
    Wire__Task *task;
    bool suspect;
};

/* Takes the task, which has its lease. */
void loan_open(struct job *job, struct share *share, Wire__Task *task);
void loan_repay(struct batch *batch, uint64_t from, const Wire__Result *result);
void loan_chunk(struct batch *batch, uint64_t from, const Wire__Chunk *chunk);
/* Ends the member's loans but for those whose leases are in upheld, which may be NULL. */
void loan_take_back(struct batch *batch, struct member *member, const struct map *upheld,
                    bool crashed);
void loan_recall(struct batch *batch, const struct job *job, bool kill, bool forget);
void loan_recall_from(struct batch *batch, const struct member *member, uint64_t job, bool kill,
                      bool forget);
/* Loans beyond a worker's slots are waiting there. */
uint64_t loan_count_running(const struct job *job);
void loan_free(void *pointer);

/* verdict.c: what a result means. Each takes the task. */
void verdict_judge(struct batch *batch, struct job *job, struct share *share, Wire__Task *task,
                   const Wire__Result *result);
void verdict_lost(struct batch *batch, struct job *job, Wire__Task *task);
/* Fails a task that no worker need be asked to run. */
void verdict_refuse(struct batch *batch, struct job *job, Wire__Task *task, const char *why);
