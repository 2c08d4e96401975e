/* All that a worker keeps for one job: its compiled templates, its programs, the directory in
 * which its tasks run, and their environment. runner_job.h calls job_env_open(),
 * job_env_populate() and job_env_finish() in that order, with --setup between the last two. */
#pragma once

#include "input/template/shortcut.h"
#include "job/job_templates.h"
#include "node/worker/job_sandbox.h"
#include "store/blob_transfer.h"
#include "store/tree.h"

struct job_env {
    Wire__Job *spec;
    struct buffer settings; /* the spec's, encoded once for all orders */
    struct job_templates job_templates;
    struct shortcut *shortcut;
    char *environment_path; /* NULL while tasks have this process's environment */
    struct deque builds;    /* of its programs, as far as they are made */
    /* The rest is only for a remote job: one whose tasks cannot use the submitter's own files and
     * environment. */
    bool remote;
    bool shell_missing;      /* so it is looked for on PATH */
    char *directory;         /* of its tasks; NULL if each has a private one */
    int directory_errno;     /* why this node cannot enter a graph's, which only some tasks need */
    char *base;              /* the private directory of --setup, or NULL */
    struct tree made_files;  /* what --setup left in base, of which each task gets a copy */
    struct words made_links; /* the names of the rest, which tasks share */
    int environment_fd;      /* or -1 */
    struct job_sandbox sandbox;
    const char
        *node_socket; /* for tasks that have no sandbox, and yet no right to a login; or NULL */
};

/* The job environment needs job_env_free() even after a failure. */
bool job_env_open(struct job_env *job_env, const Wire__Job *spec, bool remote, struct error *error);
/* Blocks. Makes the environment and the directory of a job that is remote or has programs, once its
 * basefiles are pinned and its programs are ready. A job that is not remote must have its
 * environment_path set. */
bool job_env_populate(struct job_env *job_env, struct store *store, struct error *error);
/* Takes up the environment, and what --setup has left. It blocks if there is a base. */
bool job_env_finish(struct job_env *job_env, struct store *store, struct error *error);
/* Blocks. Removes its files. store is NULL if it is about to be closed. */
void job_env_remove_files(struct job_env *job_env, struct store *store);
void job_env_free(struct job_env *job_env);

/* The submitter's directory, if this node may look there for a task's inputs; or NULL. */
const char *job_env_shared_directory(const struct job_env *job_env);
/* Blocks. As tree_unpack_for_task(), for a task of this job. */
bool job_env_unpack(const struct job_env *job_env, struct store *store, Wire__File *const *files,
                    size_t count, const char *private_dir, const char *shared_directory,
                    struct error *error);
/* Blocks. A new directory with the basefiles in it, and the files that --setup made. The caller
 * frees it, after store_reclaim(). NULL with errno set as by tree_unpack(). */
char *job_env_make_directory(const struct job_env *job_env, struct store *store,
                             struct error *error);
/* Blocks. Links the rest of what --setup left into a task's private directory, unless a staged file
 * has its name. */
bool job_env_link_made(const struct job_env *job_env, const char *private_dir, struct error *error);

/* Words the failure of a fetch of the job's files, or of a task's unless that is NULL. */
void job_env_explain_fetch(const struct job_env *job_env, const Wire__Task *task,
                           const struct fetch *fetch, const struct error *cause,
                           struct error *error);
