/* --resume in a pool. It finds the job that the same command left there, becomes its submitter, and
 * matches the new list with the job's tasks by their arguments. A job that is still running goes
 * on undisturbed unless its options, files or unfinished tasks have to change; it is then first
 * allowed to finish the tasks that it has started. */
#pragma once

#include "client/pool/session.h"
#include "ledger/sql.h"
#include "spec/plan/pipeline.h"

/* A zeroed one stands for a run that continues no job. */
struct pool_resume {
    uint64_t job;
    uint64_t printed;   /* the watcher's cursor of what an earlier run has written */
    uint64_t last_task; /* the list's other tasks follow this one */
    uint64_t awaited;   /* tasks up to that one whose output this run is to write */
    struct sql sql;
};

/* For a staged plan, and a session with a store. It reads the plan's source only until every task
 * of the job is accounted for. With no job to continue, resume stays zeroed. */
bool pool_resume_run(struct pool_resume *resume, struct session *session, struct plan *plan,
                     struct error *error);
/* Gives a task of the job its number in the new list. The awaited tasks also get the ids that end
 * with last_task, in the order of that list. False if this run is not to write the task's output.
 */
bool pool_resume_renumber(struct pool_resume *resume, Wire__Task *task);
void pool_resume_free(struct pool_resume *resume);

/* The same for a job file, whose lists it reads to their ends. Its failed tasks run again. *job is
 * 0 if there is none to continue. */
bool pool_resume_stages(struct session *session, struct pipeline *pipeline, uint64_t *job,
                        struct error *error);
