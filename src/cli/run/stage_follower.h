/* Follows a job in stages to its end, for `muster job` on this machine or in a pool. It prints
 * the last stage's output in input order and the errors of every stage, and writes the files and
 * logs that each stage asks for. */
#pragma once

#include "spec/plan/pipeline.h"

/* Where the job runs. */
struct job_source {
    void *context;
    /* A WATCH or an OUTPUT. The caller frees the response. */
    Wire__Response *(*ask)(void *context, const Wire__Request *request, struct error *error);
    /* Calls work on another thread, with the blobs in the store. It may empty the list. */
    bool (*work)(void *context, struct deque *blobs, void (*work)(void *argument), void *argument,
                 struct error *error);
    struct store *store;
    bool is_pool; /* else tasks write their files in place */
};

struct stage_follower {
    struct pipeline *pipeline;
    struct job_source job_source;
    Wire__JobView *end; /* out; the caller frees it */
    bool reader_gone;   /* out */

    uint64_t printed; /* the id of the last stage's last task that is out */
    uint64_t start_ms;
    bool shows_progress;
};

/* False also if no node can run the job. */
bool stage_follower_follow(struct stage_follower *stage_follower, struct error *error);
/* Names each stage that failed or was held back by a failure. Returns whether there was one. */
bool stage_follower_say_failures(const Wire__JobView *job);
