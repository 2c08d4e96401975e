/* Feeds parts of files to a task's standard input, through a pipe and without copying. */
#pragma once

#include "base/error.h"
#include "wire/task.pb-c.h"

struct supply {
    Wire__Range *const *ranges; /* those that are left */
    size_t count;
    uint64_t sent_bytes; /* of the first */
    int file;
    int pipe[2]; /* -1 when closed */
};

struct supply supply_of(Wire__Range *const *ranges, size_t count);
/* With no ranges there is no pipe. */
bool supply_open(struct supply *supply, struct error *error);
/* Closes the reading end, once the task has it. */
void supply_hand_over(struct supply *supply);
/* Writes what fits, and closes the pipe at the end or when the task stops reading. */
bool supply_more(struct supply *supply, struct error *error);
void supply_close(struct supply *supply);
