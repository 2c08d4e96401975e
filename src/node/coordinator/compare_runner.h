/* Runs --compare on the coordinator's machine, as a task of a job that the core never sees. */
#pragma once

#include "node/node.h"

enum { REFEREE_TIMEOUT_S = 60 };

struct referee;

NEVER_NULL struct referee *referee_new(struct node *node);
/* Takes EFFECT_COMPARE. */
void referee_act(struct referee *referee, const struct effect *effect);
/* Takes the runner's events that concern comparisons. False for any other. */
bool referee_hear(struct referee *referee, const struct event *event);
void referee_free(struct referee *referee);
