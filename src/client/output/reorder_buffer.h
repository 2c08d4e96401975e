/* Puts pieces of output in the order of their tasks, for the client of a run with -k. Pieces
 * that come early wait in a temporary database, so memory stays bounded however many there are. */
#pragma once

#include "ledger/sql.h"
#include "wire/message.h"

struct reorder_buffer {
    uint64_t next_task;
    uint64_t count;
    uint64_t arrivals;
    bool stalled; /* nothing that it holds is next */
    struct sql sql;
};

/* True if it is this piece's turn, so that it was not kept. */
bool reorder_buffer_pass(struct reorder_buffer *reorder_buffer, const Wire__Piece *piece);
/* The next piece if it is here, or with skip_gaps the first that is. The caller frees it. */
Wire__Piece *reorder_buffer_take(struct reorder_buffer *reorder_buffer, bool skip_gaps);
void reorder_buffer_free(struct reorder_buffer *reorder_buffer);
