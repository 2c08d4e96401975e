/* The files of one attempt of a job from elsewhere: what is put out for it, and what it returns.
 * A zeroed stage is empty. Setting and striking it block, so they belong on a pool's thread. */
#pragma once

#include "job/manifest.h"
#include "node/worker/job_env.h"

enum stage_fault {
    STAGE_READY,
    STAGE_TASK,    /* the task would fail on any node */
    STAGE_SOURCE,  /* the coordinator has lost one of its files */
    STAGE_NODE,    /* this node is at fault */
    STAGE_LOST,    /* a file has gone from the cache, or was damaged there */
    STAGE_NO_ROOM, /* the disk cannot take its files, perhaps until another attempt ends */
};

struct stage {
    struct manifest manifest;
    char *room;         /* its private directory, or NULL */
    char *draft;        /* {out}, or NULL */
    struct buffer args; /* as the task sees them, if it has a room */
    char *input_path;   /* the file of its input_blob, or NULL */
    /* Of the latest try at getting it ready. */
    enum stage_fault fault;
    struct error *error; /* unless it is ready */
    uint32_t failed_tries;
    bool waiting; /* for another attempt to end */
};

bool stage_is_needed(const struct lodging *lodging, const Wire__Task *task);
/* The task's blobs are pinned. It sets the stage's fault, and after a failure it leaves no files,
 * and may be called again. */
void stage_set(struct stage *stage, const struct lodging *lodging, struct store *store,
               const Wire__Task *task, const struct template_values *values);
void stage_fail(struct stage *stage, enum stage_fault fault, const struct error *error);
/* Whether there is anything for stage_strike() to do. */
bool stage_needs_strike(const struct stage *stage, const Wire__Result *result);
/* Makes a result from proto_copy() fit to leave this node, and removes the attempt's files. Its
 * spooled output, and its returned files if it succeeded, become pinned blobs. */
void stage_strike(const struct stage *stage, struct store *store, Wire__Result *result,
                  bool killed);
void stage_free(struct stage *stage);
