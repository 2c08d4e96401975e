/* Builds the guardian's START order for one attempt or for --setup: its command, environment,
 * directory and input. The runner sends it. */
#pragma once

#include "core/effect.h"
#include "node/worker/task_files.h"
#include "wire/guardian.pb-c.h"

/* Linux takes no longer argument, and the shell gets the command as one. */
enum { SPAWN_REQUEST_COMMAND_MAX_BYTES = 131071 };

/* What all attempts on a node share. */
struct spawn_request_site {
    const char *node_name;
    const struct words *gpus;
    const char *spool;
};

struct spawn_request {
    Wire__Order wire; /* borrows from the job, the task and the fields below */
    struct template_values values;
    Wire__Call call;
    struct buffer call_words; /* as in a wire.Call */
    char slot_mark[16];
    struct buffer start; /* the command that starts a call's program */
    struct buffer command;
    struct words argv;
    struct words variables;
    struct words paths;
    struct buffer sandbox; /* if it has one of its own */
    void *input_parts;     /* from task_input_describe() */
    Wire__FilePart pipe;   /* the input, if it comes from a run on another machine */
    Wire__FilePart *pipe_list;
};

/* Without {out}. */
struct template_values spawn_request_values(const struct job_env *job,
                                            const struct attempt_start *start);
/* The request needs spawn_request_free() even after a failure. Of a range it may take only the
 * first tasks. */
bool spawn_request_for_task(struct spawn_request *request, const struct spawn_request_site *site,
                            const struct job_env *job, const struct task_files *task_files,
                            const struct attempt_start *start, struct error *error);
/* Runs --setup, and saves the environment that it leaves at the job's environment_path. */
void spawn_request_for_setup(struct spawn_request *request, const struct spawn_request_site *site,
                             const struct job_env *job);
/* The command for people to read, which the caller frees. */
char *spawn_request_take_command(struct spawn_request *request);
void spawn_request_free(struct spawn_request *request);
