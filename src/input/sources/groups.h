/* Finds where the key changes in a stream of lines, so that --group-by cuts blocks only there. Each
 * line's key is found once. */
#pragma once

#include "input/sources/row_key.h"
#include "input/sources/stream.h"

/* Positions count from where the stream stood at the last restart. */
struct groups {
    struct row_key key;
    struct buffer last_key;
    struct buffer starts; /* the position, as a uint64_t, of each group after the first */
    size_t passed_starts;
    uint64_t cut_bytes;
    uint64_t scanned_bytes;
};

/* For a stream that has been opened or moved to the start of a line. */
void groups_restart(struct groups *groups);
/* Gives the size of the next block, which the caller must then consume. It has count groups, or if
 * that is 0, as many as fit in block_bytes and at least one. */
bool groups_cut(struct groups *groups, struct stream *stream, uint64_t count, uint64_t block_bytes,
                size_t *cut, struct error *error);
void groups_free(struct groups *groups);
