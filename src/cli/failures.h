/* Describes a job's failed tasks for the commands that report how it ended. It appends a line for
 * each of the first few, and counts the rest. */
#pragma once

#include "base/buffer.h"
#include "ledger/ledger.h"
#include "wire/message.h"

/* Of a local run, which has count in all. */
void failures_list_run(struct ledger *ledger, uint64_t job, uint64_t count, struct buffer *text);

/* Of a pool's job or one in stages, from the first page of the answer to failures_request(). That
 * holds the failures of one stage. */
void failures_list_page(const Wire__Response *page, struct buffer *text);
Wire__Request failures_request(uint64_t job);
