/* Writes what a run says on standard error at its end: why it halted, what failed, and how to
 * run that again. The commands call it once the run's output is out. */
#pragma once

#include "client/client.h"
#include "spec/plan/plan.h"

/* Says why the run halted and, on a terminal, what failed and how to run it again. */
void summary_print(struct plan *plan, const struct client_outcome *outcome, size_t count,
                   char *const *argv);
/* Names outcome->deciding_task. */
void summary_say_halt(const struct plan *plan, const struct client_outcome *outcome);
