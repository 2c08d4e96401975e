/* Feeds parts of files to a task's standard input, through a pipe and without copying them
 * through memory. The task's thread calls it whenever the pipe has room.
 *
 * Live input comes in excerpts instead, which the guardian's listener writes as far as they fit. */
#pragma once

#include "base/error.h"
#include "wire/guardian.pb-c.h"

struct stdin_feeder {
    Wire__FilePart *const *ranges; /* those that are left */
    size_t count;
    uint64_t sent_bytes; /* of the first */
    int file;
    int pipe[2]; /* -1 when closed */
    bool is_live;
    int live_pipe; /* the writing end, which the attempt closes once no peek can reach it */
};

struct stdin_feeder stdin_feeder_of(const Wire__Order *order);
/* With no input there is no pipe. */
bool stdin_feeder_open(struct stdin_feeder *feeder, struct error *error);
/* Closes the reading end, once the task has it. */
void stdin_feeder_hand_over(struct stdin_feeder *feeder);
/* Writes what fits, and closes the pipe at the end or when the task stops reading. */
bool stdin_feeder_more(struct stdin_feeder *feeder, struct error *error);
/* Writes what fits of the question's live input, and says in the answer how far that has come. */
void stdin_feeder_take(struct stdin_feeder *feeder, const Wire__Excerpt *question,
                       Wire__Excerpt *answer);
void stdin_feeder_close(struct stdin_feeder *feeder);
