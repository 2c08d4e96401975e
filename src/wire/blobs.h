/* The blobs that a message refers to. Each function appends borrowed Wire__Blob pointers. */
#pragma once

#include "base/deque.h"
#include "wire/message.h"

void blobs_of_job(const Wire__Job *spec, struct deque *blobs);
void blobs_of_task(const Wire__Task *task, struct deque *blobs);
void blobs_of_result(const Wire__Result *result, struct deque *blobs);
/* Those that the coordinator must hold before it takes a Submit, an Offer or a Result. */
void blobs_of_message(const Wire__Message *message, struct deque *blobs);
