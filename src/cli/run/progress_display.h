/* Decides when and how a run shows its progress. Local runs and runs in a pool both call it on a
 * timer. It writes through the client's printer, so it never blocks the loop. */
#pragma once

#include "client/client.h"
#include "spec/plan/plan.h"

enum { PROGRESS_DISPLAY_TICK_MS = 200 };

struct progress_display {
    const struct plan *plan;
    uint64_t start_ms;
    uint64_t next_line_ms;
    bool shows;
};

struct progress_display progress_display_of(const struct plan *plan);
/* After the last, it shows nothing more. */
void progress_display_show(struct progress_display *progress_display, struct client *client,
                           bool last);
/* What a resumed run has skipped, once its list has been read. */
void progress_display_say_skipped(const struct progress_display *progress_display,
                                  struct client *client);
