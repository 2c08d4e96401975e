/* When and how a run, on this machine or in a pool, shows its progress. */
#pragma once

#include "client/client.h"
#include "spec/plan/plan.h"

enum { METER_TICK_MS = 200 };

struct meter {
    const struct plan *plan;
    uint64_t start_ms;
    uint64_t next_line_ms;
    bool shows;
};

struct meter meter_of(const struct plan *plan);
/* After the last, it shows nothing more. */
void meter_show(struct meter *meter, struct client *client, bool last);
/* What a resumed run has skipped, once its list has been read. */
void meter_say_skipped(const struct meter *meter, struct client *client);
