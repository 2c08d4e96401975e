/* Reads and carries out a user's order to a pool, for the commands, `top` and the dashboard. It
 * checks the order against the job, so that a mistake is named and changes nothing. */
#pragma once

#include "spec/plan/retry.h"
#include "wire/spans.h"

/* Each word is a task's number or a range such as 3-7, or several with commas between them. */
bool order_parse_tasks(const struct words *words, struct spans *spans, struct error *error);

/* As typed, or NULL. */
struct order_overrides {
    const char *priority, *max_running, *retries, *timeout;
};

bool order_parse_overrides(const struct order_overrides *typed, Wire__Overrides *overrides,
                           struct error *error);

/* The stage is that of the order's tasks, or "". Returns the answer to JOB from just before, or to
 * NODES for an order about a node, for the caller to free. */
Wire__Response *order_carry_out(struct session *session, Wire__Steer order, const char *stage,
                                struct file_notes *notes, struct error *error);
