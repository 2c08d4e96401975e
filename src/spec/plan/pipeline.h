/* Turns a job file into planned stages, for `muster job` and `muster submit --job`. Each stage is
 * planned as a run would be, and an error names the line of the file that caused it. */
#pragma once

#include "client/pool/offer_reader.h"
#include "input/jobfile/jobfile.h"
#include "spec/plan/plan.h"

struct pipeline_stage {
    const struct jobfile_stage *text;
    struct words argv;
    struct words cutting;         /* the part of argv that cuts input into tasks, for a digest */
    struct words shared;          /* the part that a workflow's tasks cannot have each for itself */
    bool has_inputs, has_outputs; /* its spec has their templates as transfers and returns */
    bool is_single;               /* it has files and no items, and so is one task */
    bool has_jobs;                /* of its own, and not from the command line */
    struct options *options;
    struct plan plan;
    bool planned;
};

struct pipeline {
    struct jobfile file;
    struct pipeline_stage *stages;
    size_t count;
    Wire__Submit submit;
    bool has_files;   /* a stage has inputs or outputs */
    bool is_workflow; /* its stages run as one graph, as they must with files, SSH hosts or ranks */
    bool resumes;     /* it takes up the last run of this file */
};

enum pipeline_place { PIPELINE_HERE, PIPELINE_POOL, PIPELINE_SUBMIT };

/* Reads the file and gives each stage its options. defaults are options of `muster run` for every
 * stage. The pipeline needs pipeline_free() even after a failure. */
bool pipeline_read(struct pipeline *pipeline, const char *path, const struct words *defaults,
                   bool has_hosts, struct error *error);
bool pipeline_plan(struct pipeline *pipeline, enum pipeline_place place, struct error *error);
/* Lets the source of a stage that takes lines read them from a file, whose name must last. */
bool pipeline_open_lines(struct pipeline *pipeline, size_t index, char *path, struct error *error);

struct pipeline_taker {
    void *context;
    bool (*take)(void *context, Wire__Offer *offer, struct error *error);
    /* Calls work, which may block, on another thread. NULL if this thread may block. */
    void (*aside)(void *context, void (*work)(void *argument), void *argument);
};

/* Reads the items of a stage that has its own, and passes on each offer. */
bool pipeline_offer(struct pipeline *pipeline, size_t index, struct store *store,
                    const struct pipeline_taker *taker, struct error *error);
/* Puts in front of the error the line of the first of its keys that the stage has, or else the
 * stage's own. Returns false. */
bool pipeline_blame(const struct pipeline *pipeline, size_t index, struct error *error);
void pipeline_free(struct pipeline *pipeline);

/* What messages call a workflow, by the reason that it is one. */
const char *pipeline_kind(const struct pipeline *pipeline);

/* pipeline_keys.c: from a stage's keys to its options. */
bool pipeline_read_keys(struct pipeline *pipeline, size_t index, struct error *error);
