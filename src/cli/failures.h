/* Describes a job's failed tasks for the commands that report how it ended. It appends a line for
 * each of the first few, and counts the rest. Of a job in stages, those are of one stage. */
#pragma once

#include "base/buffer.h"
#include "client/pool/session.h"
#include "ledger/ledger.h"

void failures_list_run(struct ledger *ledger, uint64_t job, struct buffer *text);
bool failures_list_job(struct session *session, const Wire__JobView *job, struct buffer *text,
                       struct error *error);
