/* Measures the CPU time and the terminals of this process and all its descendants, so that
 * owner_probe.h does not mistake our tasks for the machine's owner. */
#pragma once

#include "host/process.h"

/* A zeroed one is ready. */
struct own_usage {
    uint64_t cpu_ticks; /* with those of descendants that have ended */
    struct process_table table;
};

void own_usage_update(struct own_usage *own_usage);
/* Whether a descendant has made the terminal its own. */
bool own_usage_has_terminal(const struct own_usage *own_usage, dev_t terminal);
/* A fresh table of this process and its descendants, as of the last update. */
struct process_table own_usage_copy_descendants(const struct own_usage *own_usage);
void own_usage_free(struct own_usage *own_usage);
