/* A clone is a second worker that runs from a copy of another's home, as from a machine image.
 * chaos.c starts them. It has the original's identity and unsettled results. The audit demands
 * that the hub refuses it, and never refuses a real restart. */
#pragma once

#include "sim/cluster/computer.h"

/* The clone is down, and has no lines, until the caller plans them and calls clone_start(). */
struct computer *clone_add(struct computer *original);
/* It is killed after that long, unless it has been refused. */
void clone_start(struct computer *clone, uint64_t lifetime_ms);
void clone_stopped(struct computer *clone);
/* The hub has refused that computer, which may be an original. */
void clone_audit_refusal(const struct computer *computer);
