/* Follows what a pool's running tasks print, for `run --pool -u`, `exec` and `output --follow`. It
 * asks a few times a second, and keeps its place in each attempt. So a lost link repeats and loses
 * nothing, and a follower that is held costs the task nothing.
 *
 * The stored output stays the record: when a task's result comes, follower_end() says how much of
 * that has been passed on already. */
#pragma once

#include "base/map.h"
#include "client/pool/live_input.h"
#include "client/pool/session.h"

struct follower {
    struct session *session;
    void *context;
    /* Called from the loop, with one stream's bytes. It may hold the follower, but not stop it. */
    void (*printed)(void *context, const Wire__Task *task, const Wire__Chunk *chunk);
    bool whole_lines;
    bool errors_only;         /* standard output is left to the result */
    bool is_new_job;          /* so it has printed nothing yet */
    struct live_input *input; /* which goes to the one task that it follows; or NULL */
    void (*failed)(void *context, const char *why); /* to read that */

    bool has_caught_up; /* with what there was when it first looked */
    Wire__Request request;

    struct map places; /* by seq */
    struct map ended;  /* the tasks whose results have come since the request was sent */
    struct session_call call;
    uv_timer_t timer;
    uint64_t pause_ms;
    bool held;
};

/* The fields up to failed are set, and the rest is zeroed. It must last until the session hangs up.
 */
void follower_start(struct follower *follower, uint64_t job, uint32_t stage_index, uint64_t seq);
void follower_hold(struct follower *follower, bool held);

/* What is left to pass on of a result. It borrows from the result. */
struct follower_rest {
    Wire__Result result;
    Wire__Output outputs[2];
};

void follower_end(struct follower *follower, uint64_t seq, const Wire__Result *result,
                  struct follower_rest *rest);
/* It does nothing to one that was never started. */
void follower_stop(struct follower *follower);
