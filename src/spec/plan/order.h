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

/* What must be asked first: JOB, or NODES for an order about a node. */
Wire__Request order_request(const Wire__Steer *order);
/* before is the answer to that. The stage is that of the order's tasks, or "". */
bool order_carry_out(struct session *session, const Wire__Response *before, Wire__Steer order,
                     const char *stage, struct file_notes *notes, struct error *error);
