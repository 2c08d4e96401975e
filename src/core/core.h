/* One node's protocol, as a state machine: an event goes in, and effects come out.
 * It makes no system call, reads no clock, starts no thread and has no globals. */
#pragma once

#include "core/event.h"

struct core;

/* node is COORDINATOR_NODE for the one that has the ledger. */
struct core *core_new(uint64_t node, effect_handler *handler, void *context);
/* The handler may call this only with EVENT_MESSAGE, which is then queued. */
void core_step(struct core *core, const struct event *event);
/* Whether a client's message rests on nothing that a restore has undone (core/timeline.h). */
bool core_admits(const struct core *core, const Wire__Message *message);
/* For a driver to route by (core/overlay/overlay.h). */
const struct overlay *core_overlay(const struct core *core);
/* For a driver to post and query (core/directory/directory.h). */
struct directory *core_directory(struct core *core);
void core_free(struct core *core);
