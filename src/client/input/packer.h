/* A packer prepares each task before it is offered: it adds the task's files, or the trouble
 * that keeps it from running. The feeder and the offer reader call it. Every call may block. */
#pragma once

#include "input/sources/blocks.h"
#include "job/job_templates.h"
#include "ledger/sql.h"
#include "store/store.h"

/* Zeroed but for job_templates and store, it is ready. */
struct packer {
    const struct job_templates *job_templates;
    struct store *store; /* NULL in a local run */
    bool unpacks;        /* returned files go to the job's directory, and not where fetch says */
    struct sql claims;   /* the names that tasks will write, in flat memory */
};

/* The task is one from proto_copy(), and its new blobs are pinned. block may be NULL.
 * False if the run cannot go on. */
bool packer_pack(struct packer *packer, Wire__Task *task, const struct block *block,
                 struct error *error);
void packer_free(struct packer *packer);
