/* Runs a job file whose stages have inputs and outputs. All its stages are one graph, for which
 * this module makes the tasks and takes the results, through client/graph_hooks.h. It decides what
 * is current, as a resume does, and leaves the outputs in the job's directory. Where and when the
 * other tasks run is the coordinator's matter. */
#pragma once

#include "client/graph_hooks.h"
#include "spec/plan/pipeline.h"

enum workflow_mode {
    WORKFLOW_RUN,
    WORKFLOW_SUBMIT, /* the job is left with a pool */
    WORKFLOW_DRY,
    WORKFLOW_DRAW, /* as dry, but no file is read, and nothing is current */
};

struct workflow_options {
    enum workflow_mode mode;
    bool is_local;              /* every task runs on this machine */
    const struct words *forced; /* names of stages */
};

struct workflow;

/* The pipeline and the options must outlive the workflow. */
struct workflow *workflow_new(struct pipeline *pipeline, const struct workflow_options *options);
/* Once the pipeline is planned, it finds the mistakes, and what is current. It may read many files.
 * Unless it has been called before the run starts, the run's first call for a task does so. */
bool workflow_start(struct workflow *workflow, struct error *error);
/* Whether every task is current, so that no run is needed. It then says so. */
bool workflow_has_nothing_to_do(const struct workflow *workflow);
const struct graph_hooks *workflow_hooks(const struct workflow *workflow);
/* For --dry-run and --graph. */
bool workflow_list(struct workflow *workflow, bool as_json, struct buffer *text,
                   struct error *error);
void workflow_draw(struct workflow *workflow, struct buffer *text);
/* Takes the run's exit status, says what has failed, saves the record, and frees the workflow.
 * Returns the command's exit status. */
int workflow_finish(struct workflow *workflow, int status);
