/* Stages the files of one attempt of a remote job. Staging in puts the blobs that task_fetch.h
 * has fetched in a private directory, and staging out puts what the attempt returns in the
 * store. Both block, so they belong on a thread of libuv's pool. A zeroed struct task_files is
 * empty. */
#pragma once

#include "job/manifest.h"
#include "node/worker/job_env.h"
#include "node/worker/task_input.h"

enum task_files_fault {
    TASK_FILES_READY,
    TASK_FILES_TASK,    /* the task would fail on any node */
    TASK_FILES_SOURCE,  /* the coordinator has lost one of its files */
    TASK_FILES_NODE,    /* this node is at fault */
    TASK_FILES_LOST,    /* a file has gone from the cache, or was damaged there */
    TASK_FILES_NO_ROOM, /* the disk cannot take its files, perhaps until another attempt ends */
};

struct task_files {
    struct manifest manifest;
    char *private_dir;              /* its private directory, or NULL */
    char *draft;                    /* {out}, or NULL */
    struct buffer args;             /* as the task sees them, if it has a private directory */
    const Wire__Flow *flow;         /* the task's, if it names files */
    enum tree_source output_source; /* a confined task's outputs are copied, and never moved */
    struct task_input input;
    /* Of the latest try at getting it ready. */
    enum task_files_fault fault;
    struct error *error; /* unless it is ready */
    uint32_t failed_tries;
    bool waiting; /* for another attempt to end */
};

bool task_files_are_needed(const struct job_env *job_env, const Wire__Task *task);
/* The task's blobs are pinned. It sets files->fault. After a failure it leaves no files, and may be
 * called again. */
void task_files_stage_in(struct task_files *files, const struct job_env *job_env,
                         struct store *store, const Wire__Task *task,
                         const struct template_values *values);
void task_files_fail(struct task_files *files, enum task_files_fault fault,
                     const struct error *error);
/* Fails a confined task that has succeeded, but has left a file in a private directory that only
 * stands in for its job's own. */
void task_files_refuse_left(const struct task_files *files, const struct job_env *job_env,
                            Wire__Result *result);
/* Whether there is anything for task_files_stage_out() to do. */
bool task_files_need_stage_out(const struct task_files *files, const Wire__Result *result);
/* Makes a result from proto_copy() fit to leave this node, and removes the attempt's files. Its
 * spooled output, and its returned files if it succeeded, become pinned blobs. */
void task_files_stage_out(const struct task_files *files, struct store *store, Wire__Result *result,
                          bool killed, bool keeps_left_files);
void task_files_free(struct task_files *files);
