/* Words the line that says how far a run has come, and how long the rest should take. The client
 * keeps the counts, and the progress display decides when to draw the line. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

struct progress {
    uint64_t ended; /* in this run, failures included */
    uint64_t failed;
    uint64_t skipped;
    uint64_t total;   /* skipped included */
    bool total_known; /* else total is only what has been read */
    uint64_t elapsed_ms;
    uint64_t last_end_ms; /* since the start */
};

/* Appends at most width columns. */
void progress_describe(const struct progress *progress, bool with_bar, size_t width,
                       struct buffer *line);
