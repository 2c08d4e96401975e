/* The core is one node's whole protocol, as a state machine: an event goes in, and a list of
 * effects comes out. It makes no system call, reads no clock, starts no thread and has no globals.
 * That is why the real driver (node/node.c) and the simulator can run the same code. */
#pragma once

#include "core/effect.h"
#include "core/event.h"

struct core;

/* node is COORDINATOR_NODE for the one that has the ledger. */
struct core *core_new(uint64_t node);
/* Handles the event, and returns the core's own list of effects, which the driver must give to
 * effects_perform(). No effect is performed before the step is over. */
struct effects *core_step(struct core *core, const struct event *event)
    __attribute__((warn_unused_result));
/* What a driver calls: one step, and then its effects. The handler may call this again, as the
 * client on this node does to answer an EFFECT_TELL. The core starts and ends nothing between that
 * effect and the EVENT_CONTINUE with which this function follows it. */
void core_drive(struct core *core, const struct event *event, effect_handler *handler,
                void *context);
/* Whether a client's message rests on nothing that a restore has undone (core/timeline.h). */
bool core_admits(const struct core *core, const Wire__Message *message);
/* For a driver to route by (core/overlay/overlay.h). */
const struct overlay *core_overlay(const struct core *core);
/* For a driver to post and query (core/directory/directory.h). */
struct directory *core_directory(struct core *core);
void core_free(struct core *core);
