/* What a run says at its end. */
#pragma once

#include "client/client.h"
#include "spec/plan/plan.h"

/* Says why the run halted and, on a terminal, what failed and how to run it again. */
void summary_print(struct plan *plan, const struct client_outcome *outcome, size_t count,
                   char *const *argv);
/* Names outcome->deciding_task. */
void summary_say_halt(const struct plan *plan, const struct client_outcome *outcome);
