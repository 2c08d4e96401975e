/* Shares one stream among tasks that all run until it ends, for --round-robin, --tee, --shard and
 * --bin. Each task reads a pipe of its own, its outlet. The spreader writes only while it is being
 * asked for the next outlet, and holds about a block for each. A slow task so holds up the input.
 *
 * SIGPIPE must be blocked. What is due to a task that has ended is dropped, as in a pipeline. */
#pragma once

#include "input/sources/blocks.h"

enum spreader_mode {
    SPREADER_NONE,
    SPREADER_ROUND_ROBIN,
    SPREADER_TEE,
    SPREADER_SHARD,
    SPREADER_BIN
};

struct spreader_options {
    enum spreader_mode mode;
    const char *key; /* of --shard or --bin */
    bool in_turn;    /* under --round-robin, no busy task is passed over */
    bool is_dry;     /* nothing is read, and outlets have no pipes */
};

struct spreader;

const char *spreader_option(enum spreader_mode mode);
/* It has at most blocks->slots outlets. All three arguments must outlive it. */
struct spreader *spreader_open(const struct spreader_options *options,
                               const struct blocks_options *blocks, const struct feed_hooks *hooks,
                               struct error *error);
/* In place of that number, before any outlet is made. */
void spreader_set_slots(struct spreader *spreader, uint32_t slots);
/* Spreads the stream until it needs a new task, which is to have this number and this input. Under
 * --tee it never does. */
enum feed_status spreader_next(struct spreader *spreader, uint64_t seq, struct block *input,
                               struct error *error);
/* For --tee: fails if that many tasks cannot run at once. */
bool spreader_expect(const struct spreader *spreader, uint64_t count, struct error *error);
/* For --tee: adds an outlet, before the first spreader_next(). */
bool spreader_add(struct spreader *spreader, uint64_t seq, struct block *input,
                  struct error *error);
/* Ends every task's input, for a run that has failed. */
void spreader_finish(struct spreader *spreader);
/* On the loop: opens that task's pipe, for one who reads it in the task's place. It fails with -1
 * the second time. */
int spreader_take(const struct spreader *spreader, uint64_t seq, struct error *error);
/* From any thread: that task has ended, or will never run. */
void spreader_release(struct spreader *spreader, uint64_t seq);
void spreader_close(struct spreader *spreader);
