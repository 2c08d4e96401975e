/* A result that the coordinator has and cannot judge yet, as probation.c and gang_result.c keep it.
 *
 * It is not in the ledger. It stays unsettled, so its worker keeps it on disk and sends it again
 * after a restart, and its files stay pinned in the coordinator's store. */
#pragma once

#include "base/deque.h"
#include "wire/message.h"

#include <stdbool.h>

struct coordinator;

struct held_result {
    Wire__Task *task; /* NULL once a verdict has taken it */
    Wire__Result *result;
};

/* Appends one to the list. Takes the task, and copies the result, which names its node. */
void held_result_add(struct coordinator *coordinator, struct deque *list, Wire__Task *task,
                     const Wire__Result *result);
/* Whether the list has a result of that loan. */
bool held_result_is_listed(const struct deque *list, uint64_t lease);
Wire__Task *held_result_take_task(struct held_result *held);
/* Empties the list, and settles each result once the writes so far are durable. */
void held_result_release_all(struct coordinator *coordinator, struct deque *list);
void held_result_free(void *pointer);
