/* Takes the results and streamed output that workers send, from coordinator.c. A result closes
 * its loan, and goes on to its gang, its ballot or retry.c. A result that repays no loan is
 * dropped. The worker is told to forget a result once nothing here still needs it. */
#pragma once

#include "wire/message.h"

struct coordinator;

void result_receive(struct coordinator *coordinator, uint64_t from, const Wire__Result *result);
/* Passes output of a running task on to a local run's client. */
void result_receive_chunk(struct coordinator *coordinator, uint64_t from, const Wire__Chunk *chunk);
