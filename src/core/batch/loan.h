/* Work moves as loans. The coordinator remembers each until a result repays it. */
#pragma once

#include "core/batch/batch.h"

/* What one worker holds of one job. */
struct share {
    struct member *member;
    size_t borrowed;
};

struct loan {
    struct share *share;
    Wire__Task *task;
};

void loan_lend(struct batch *batch, struct job *job);
/* Loans beyond a worker's slots are waiting there. */
uint64_t loan_count_running(const struct job *job);
void loan_recall(struct batch *batch, const struct job *job, bool kill, bool forget);
void loan_repay(struct batch *batch, uint64_t from, const Wire__Result *result);
void loan_chunk(struct batch *batch, uint64_t from, const Wire__Chunk *chunk);
void loan_free(void *pointer);
