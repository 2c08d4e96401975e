/* What this process and all its descendants use, so that it is not taken for someone else's. */
#pragma once

#include "host/process.h"

/* A zeroed one is ready. */
struct tally {
    uint64_t cpu_ticks; /* with those of descendants that have ended */
    struct process_table table;
};

void tally_update(struct tally *tally);
/* Whether a descendant has made the terminal its own. */
bool tally_has_terminal(const struct tally *tally, dev_t terminal);
void tally_free(struct tally *tally);
