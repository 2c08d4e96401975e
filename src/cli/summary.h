/* What a run says at its end, and the list of failures that `muster status` shares. */
#pragma once

#include "cli/plan.h"
#include "client/client.h"

/* Appends a line for each of the first few failed tasks, of count in all. */
void summary_list_failures(struct ledger *ledger, uint64_t job, uint64_t count,
                           struct buffer *text);
/* Says why the run halted and, on a terminal, what failed and how to run it again. */
void summary_print(struct plan *plan, const struct client_outcome *outcome, size_t count,
                   char *const *argv);
/* The same list, from the first page of a pool job's failed outcomes. */
void summary_list_outcomes(const Wire__Response *page, struct buffer *text);
/* Names outcome->deciding_task. */
void summary_say_halt(const struct plan *plan, const struct client_outcome *outcome);
