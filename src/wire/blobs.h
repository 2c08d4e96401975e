/* Lists the blobs that a message refers to, so that a node can fetch them and the ledger can
 * keep them. Each function appends Wire__Blob pointers that are valid as long as the message is. */
#pragma once

#include "base/deque.h"
#include "wire/message.h"

void blobs_of_job(const Wire__Job *spec, struct deque *blobs);
/* Those that come from its submitter. */
void blobs_of_task(const Wire__Task *task, struct deque *blobs);
/* Those that it reads, of which its predecessors may have made some. */
void blobs_of_inputs(const Wire__Task *task, struct deque *blobs);
void blobs_of_result(const Wire__Result *result, struct deque *blobs);
/* Those that the coordinator must hold before it takes a Submit, an Offer or a Result. */
void blobs_of_message(const Wire__Message *message, struct deque *blobs);
