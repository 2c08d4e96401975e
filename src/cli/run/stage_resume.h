/* The one rule by which `job --resume` decides which results of a job in stages are still right.
 * job_fill.c uses it for a ledger on this machine, and pool_resume.c for a pool's.
 *
 * It reads the past job and the whole of each new list before it changes anything, so a refusal
 * leaves the job as it was. It then drops the results that no longer hold before it sends the new
 * commands and lists, so an interruption keeps none of them. docs/guides/stages.md has the rule. */
#pragma once

#include "client/pool/amender.h"
#include "spec/plan/pipeline.h"

/* The past job, and the way to the ledger that holds it. */
struct stage_resume_job {
    uint64_t id;
    const char *name; /* as users know it, such as "job 3" */
    struct store *store;
    struct file_notes *notes;
    void *context;
    /* Answers a TASKS request, and with find_lost an OUTPUT. The caller frees the response. */
    Wire__Response *(*ask)(void *context, const Wire__Request *request, struct error *error);
    /* Returns once the amendment is durable. */
    bool (*amend)(void *context, Wire__Offer *offer, struct error *error);
    /* The rest may be NULL. This one returns once the job has ended, if it may still be running. */
    bool (*let_end)(void *context, struct error *error);
    /* As in a pipeline_taker. */
    void (*aside)(void *context, void (*work)(void *argument), void *argument);
    /* Names a file of a successful task that is gone, or gives NULL. The caller frees the name. */
    char *(*find_lost)(void *context, size_t stage, const Wire__Outcome *outcome);
};

/* Makes the job that of the pipeline. The caller then reopens it, with its failed tasks. */
bool stage_resume(const struct stage_resume_job *job, struct pipeline *pipeline,
                  struct error *error);
