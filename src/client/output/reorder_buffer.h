/* Puts pieces of output in the order of their tasks, for -k. Early ones wait in flat memory. */
#pragma once

#include "ledger/sql.h"
#include "wire/message.h"

struct holding {
    uint64_t next_task;
    uint64_t count;
    uint64_t arrivals;
    bool stalled; /* nothing that it holds is next */
    struct sql sql;
};

/* True if it is this piece's turn, so that it was not kept. */
bool holding_pass(struct holding *holding, const Wire__Piece *piece);
/* The next piece if it is here, or with skip_gaps the first that is. The caller frees it. */
Wire__Piece *holding_take(struct holding *holding, bool skip_gaps);
void holding_free(struct holding *holding);
