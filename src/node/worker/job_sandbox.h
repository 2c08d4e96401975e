/* Confines what a worker runs for one job: its tasks, its functions, --setup and its compilers.
 * It says what their sandboxes show besides what the node's policy does.
 * A zeroed one confines nothing, and every call takes that. */
#pragma once

#include "host/sandbox/sandbox_policy.h"
#include "wire/task.pb-c.h"

struct job_sandbox {
    const struct sandbox_policy *policy; /* NULL unless the job is confined */
    struct deque mounts;                 /* the job's own */
    bool lacks_directory;                /* its tasks run in empty ones instead */
    struct buffer encodings[2];          /* for a task without GPUs, and for one with */
};

void job_sandbox_free(struct job_sandbox *sandbox);

/* Blocks. Whether the job's processes find the machine's own file at this path, and may execute or
 * enter it. */
bool job_sandbox_can_execute(const struct job_sandbox *sandbox, const char *path);
/* Adds to what the job's sandboxes show. source may be NULL. */
void job_sandbox_add(struct job_sandbox *sandbox, Wire__Mount__Kind kind, const char *path,
                     const char *source);
/* Blocks. Fixes what the sandboxes of its tasks show. */
void job_sandbox_settle(struct job_sandbox *sandbox);
/* Confines an order, which borrows from the job's sandbox. */
void job_sandbox_confine_task(const struct job_sandbox *sandbox, bool has_gpus, Wire__Order *order);
/* Confines an order in a sandbox of its own that also shows these paths, which may be NULL. The
 * order borrows the encoding, which the caller frees. */
void job_sandbox_confine_one(const struct job_sandbox *sandbox, Wire__Sandbox__Use use,
                             Wire__Mount__Kind kind, const struct words *paths,
                             struct buffer *encoding, Wire__Order *order);
