/* Takes in new jobs and their tasks, which coordinator.c passes to it. A client hears that they
 * are stored only once that is so. A message that is sent again adds nothing twice. */
#pragma once

#include "wire/message.h"

struct coordinator;

void submission_submit(struct coordinator *coordinator, uint64_t from, const Wire__Submit *submit);
void submission_offer(struct coordinator *coordinator, uint64_t from, const Wire__Offer *offer);
