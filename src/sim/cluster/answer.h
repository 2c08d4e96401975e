/* Decides what the tasks of a job with votes print, and stands in for the job's --compare command.
 * run.c calls it. A sound worker always gives the true answer, so the audit can tell whether a
 * wrong one was accepted. */
#pragma once

#include "sim/cluster/run.h"

enum { ANSWER_BYTES = 8 };

/* The answer, and under --compare a rounding error that differs from node to node. */
void answer_print(const struct run *run, uint8_t bytes[ANSWER_BYTES]);
/* For EFFECT_COMPARE. */
void answer_compare(struct computer *hub, const struct comparison_request *request);
/* Checks an accepted result against the runs that stand behind it. */
void answer_audit(const struct run *run, const Wire__Result *result);
