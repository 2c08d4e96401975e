/* What the tasks of a job with votes print, and the stand-in for its --compare command. */
#pragma once

#include "sim/cluster/run.h"

enum { ANSWER_BYTES = 8 };

/* The answer, and under --compare a rounding error that differs from node to node. */
void answer_print(const struct run *run, uint8_t bytes[ANSWER_BYTES]);
/* For EFFECT_COMPARE. */
void answer_compare(struct computer *hub, const struct comparison_request *request);
/* Checks an accepted result against the runs that stand behind it. */
void answer_audit(const struct run *run, const Wire__Result *result);
