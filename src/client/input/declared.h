/* The files that a run declares for each task: --output, --return and --results. A past task counts
 * as finished only while they are all there. */
#pragma once

#include "client/output/results.h"
#include "job/job_templates.h"

/* A message for the first such file. */
#define DECLARED_MISSING "%s is missing, so each finished task that lacks a file runs again"

struct declared {
    const struct job_templates *job_templates;
    bool returns;            /* tasks run elsewhere, so --return has an effect */
    struct results *results; /* files of --results, or NULL */
    const char *lost_table;  /* a table of --results that is gone, or NULL */
};

/* The first of the task's files that is missing, or NULL. The caller frees it. A task that failed
 * has only its --results. Names that hold a slot or the total cannot be known, and pass. */
char *declared_find_missing(const struct declared *declared, const struct template_values *values,
                            bool failed);
/* Whether a name holds {#}, so that a task's files depend on its place in the list. */
bool declared_uses_seq(const struct declared *declared);
