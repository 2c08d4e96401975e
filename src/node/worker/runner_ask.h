/* Runs the command of `muster each` on this node, from EFFECT_ASK to EVENT_ANSWERED. It belongs
 * to no job and takes none of the node's slots, and its output is cut at 64 KiB. */
#pragma once

#include "node/worker/runner_state.h"

void runner_ask(struct runner *runner, uint64_t broadcast, const char *command);
/* Kills the command, whose end is still answered. */
void runner_unask(struct runner *runner, uint64_t broadcast);
void runner_ask_report(struct runner *runner, const Wire__Report *report);
