/* Tells a program which tasks of its graph have begun, and cancels the others if it asks. Unlike
 * `muster cancel` this kills nothing, so the program can promise that a cancelled task never ran.
 *
 * Only a task's worker knows whether one that it has borrowed has begun. Such a task is recalled,
 * and is cancelled if it comes back. The program asks again until it has an answer. */
#pragma once

#include "wire/message.pb-c.h"

struct coordinator;

enum { WITHDRAWAL_MAX_TASKS = 4096 }; /* in one question */

/* Takes a WITHDRAW or an INQUIRE, and answers it. */
void withdrawal_receive(struct coordinator *coordinator, uint64_t from, const Wire__Steer *steer);
