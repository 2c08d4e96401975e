/* A worker that queues short tasks holds their job after a failure, so that --retries and --halt
 * act before the next task starts. This module answers each such result with Proceed, behind the
 * loan of the retry or the recall that the result has led to. */
#pragma once

#include "wire/task.pb-c.h"

#include <stdint.h>

struct coordinator;

/* For each result that comes, whether or not it repays a loan. */
void proceed_note(struct coordinator *coordinator, uint64_t from, const Wire__Result *result);
/* After the step's other lending. */
void proceed_lend_retries(struct coordinator *coordinator);
/* After the step's loans have been sent. */
void proceed_send(struct coordinator *coordinator);
