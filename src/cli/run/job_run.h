/* `muster job` runs a job in stages either on this machine or in a pool, or as a workflow, by the
 * functions here. Each prints the job's output and its own errors, and returns the exit status. */
#pragma once

#include "spec/plan/pipeline.h"

/* job_local.c. jobs is -j as typed, or NULL. */
int job_run_here(struct pipeline *pipeline, const char *jobs);
/* job_pool.c */
int job_run_in_pool(struct pipeline *pipeline, bool detach);

struct job_workflow_request {
    enum pipeline_place place;
    const struct words *defaults; /* as the pipeline was read with */
    const struct words *forced;
    bool is_dry, as_json, draws;
    size_t count; /* the command line, on which ranks must agree */
    char *const *argv;
};

/* job_workflow.c. The pipeline is read, and not yet planned. One that is no workflow can only be
 * shown. */
int job_run_workflow(struct pipeline *pipeline, const struct job_workflow_request *request);

/* job_record.c: the ledger of a job on this machine. It is a pool's, with a store beside it. */
struct job_record {
    struct run_catalog run_catalog;
    struct run_catalog_run run;
    struct ledger *ledger;
    char *store_directory;
};

/* The record needs job_record_close() even after a failure. */
bool job_record_open(struct job_record *record, const struct pipeline *pipeline,
                     struct error *error);
/* job_fill.c: writes the stages and their tasks, or brings those of an earlier run up to date. */
bool job_fill(struct job_record *record, struct pipeline *pipeline, struct store *store,
              struct error *error);
void job_record_close(struct job_record *record, bool succeeded);
