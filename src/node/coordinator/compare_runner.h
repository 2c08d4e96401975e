/* Runs --compare on the coordinator's machine, as a task of a job that the core never sees. */
#pragma once

#include "node/node.h"

enum { COMPARE_RUNNER_TIMEOUT_S = 60 };

struct compare_runner;

NEVER_NULL struct compare_runner *compare_runner_new(struct node *node);
/* Takes EFFECT_COMPARE. */
void compare_runner_act(struct compare_runner *compare_runner,
                        const struct comparison_request *request);
/* Takes the runner's events that concern comparisons. False for any other. */
bool compare_runner_hear(struct compare_runner *compare_runner, const struct event *event);
void compare_runner_free(struct compare_runner *compare_runner);
