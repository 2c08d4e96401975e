/* Describes one attempt, or a task by its latest, in the words and the JSON that `muster tasks`,
 * the report's table and the dashboard share. */
#pragma once

#include "base/error.h"
#include "view/sanitize.h"
#include "wire/view.pb-c.h"

#include <jansson.h>

const char *task_row_state(const Wire__AttemptView *attempt);
/* Reads names of states with commas between them, as a mask for a request. */
bool task_row_parse_states(const char *text, uint32_t *states, struct error *error);
/* Those that have begun. A task that the coordinator has failed unstarted has one number more. */
uint32_t task_row_attempts(const Wire__AttemptView *attempt);
/* For one that runs, until now by this machine's clock. */
double task_row_runtime_s(const Wire__AttemptView *attempt);
/* Whether the attempt has ended with a status of its own. */
bool task_row_has_exited(const Wire__AttemptView *attempt);
/* As 3, "sig 9" or "timeout"; "-" if it has not exited. */
struct figure task_row_exit(const Wire__AttemptView *attempt);
/* As 2026-01-31T12:00:00.000Z. */
struct figure task_row_stamp(uint64_t unix_us);
/* As 512 B, 3.4 MB or 1.2 GB, in powers of 1024. */
struct figure task_row_size(uint64_t bytes);
json_t *task_row_json(const char *stage, const Wire__AttemptView *attempt);
/* For the live views: sanitized, bounded, and with its figures as the text to show. */
json_t *task_row_shown(const Wire__AttemptView *attempt);
