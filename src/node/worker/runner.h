/* The worker's driver. The node gives it the core's effects about tasks; it carries them out
 * through the guardian, and turns the guardian's reports into events. All of it runs on the
 * loop's thread, and leaves the disk to libuv's pool.
 *
 * Its parts are runner_job.h, which prepares a job, running_task.h, which sees an attempt
 * through, task_fetch.h, which fetches an attempt's files, task_lock.h for --lock, job_build.h
 * for --source, and runner_ask.h for `muster each`. */
#pragma once

#include "core/effect.h"
#include "core/event.h"
#include "host/guardian/guardian.h"
#include "lock/lock_client.h"
#include "node/worker/spawn_request.h"
#include "store/blob_transfer.h"

#include <uv.h>

struct runner_hooks {
    void *node;
    /* Never called from within an effect. */
    void (*event)(void *node, struct event *event);
    void (*peeked)(void *node, const Wire__Peek *answer);
    void *context; /* for the rest */
    void (*warn)(void *context, const char *text);
    void (*failed)(void *context, const char *why);
    /* Just before a task starts. May be NULL. */
    void (*starting)(void *context, const struct template_values *values);
    /* Just before a report is believed. May be NULL. */
    void (*reporting)(void *context);
};

struct runner;

struct runner_parts {
    uv_loop_t *loop;
    struct guardian *guardian;
    const char *node_name;
    const struct words *gpus;
    struct store *store; /* NULL on a node with no links */
    struct blob_transfer *blob_transfer;
    bool beside_client; /* the job's files and environment are this process's own */
};

/* Gives attempts the standard input that a run on another machine has for them. */
struct runner_pipes {
    void *context;
    /* Returns a number for close, or 0 on failure. The name is that of a shared pipe. */
    uint64_t (*open)(void *context, uint64_t seq, char **name, struct error *error);
    void (*close)(void *context, uint64_t pipe);
};

struct runner *runner_new(const struct runner_parts *parts, const struct runner_hooks *hooks);
void runner_set_pipes(struct runner *runner, struct runner_pipes pipes);
/* Where tasks get their locks. The directory must outlive the runner. */
void runner_set_lock_endpoint(struct runner *runner, struct lock_endpoint lock_endpoint);
/* Without one it confines nothing, and refuses a user's job. The policy must outlive the runner. */
void runner_set_sandbox_policy(struct runner *runner, const struct sandbox_policy *policy);
/* As EFFECT_PREPARE, for the job that runs a --compare. If that is confined, each of its tasks also
 * sees the paths that the list has at its start. The list must last until the job is forgotten. */
void runner_prepare_comparisons(struct runner *runner, uint64_t id, const Wire__Job *spec,
                                const struct words *compared);
/* It raises no more events, and leaves the blob transfer alone. */
void runner_stop(struct runner *runner);
/* Takes EFFECT_PREPARE, START, KILL, WITHDRAW, CONTINUE_QUEUE, PAUSE, RESUME, FORGET, ASK, UNASK
 * and PROBE. */
void runner_act(struct runner *runner, const struct effect *effect);
/* After a step of the core: sends the orders, and gives the answers that needed no guardian. */
void runner_settle(struct runner *runner);
/* While it is held it reads no reports, so tasks wait for their output to be taken. */
void runner_hold(struct runner *runner, bool held);
void runner_pause(struct runner *runner, bool paused);
/* Reads what running tasks have printed, and gives the answer to the hook. */
void runner_peek(struct runner *runner, const Wire__Peek *peek);
bool runner_is_busy(const struct runner *runner);
/* It grows with every attempt. */
uint64_t runner_count_orders(const struct runner *runner);
/* Appends each running command, on a line. */
void runner_list(const struct runner *runner, struct buffer *text);
void runner_free(struct runner *runner);
