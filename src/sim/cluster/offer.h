/* Makes the offers of a simulated client, whose tasks have a number and no arguments. */
#pragma once

#include "wire/message.h"

/* Up to most of the tasks after last_task, sealed if they reach total. It needs proto_free(). */
Wire__Offer *offer_new(uint64_t job, uint64_t last_task, uint64_t most, uint64_t total);
