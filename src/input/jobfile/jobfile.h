/* Reads a job file into its stages, their keys, and the order among them. It checks the file's
 * structure, and leaves the meaning of the other keys to spec/plan. Every error names a line. */
#pragma once

#include "base/words.h"
#include "input/jobfile/document.h"
#include "wire/stage.pb-c.h"

enum { JOBFILE_VERSION = 1, JOBFILE_MAX_KEYS = 200, JOBFILE_MAX_MERGES = 100 };

struct jobfile_key {
    char *name;
    size_t line;
    bool is_list; /* else it has one value */
    struct words values;
};

struct jobfile_stage {
    size_t line;
    struct jobfile_key *keys;
    size_t key_count;
    Wire__Stage *place; /* all but cutting and slots */
};

struct jobfile {
    const char *path;
    struct jobfile_stage *stages;
    size_t count;
};

/* The file needs jobfile_free() even after a failure. */
bool jobfile_read(struct jobfile *file, const char *path, struct error *error);
/* NULL if the stage lacks it. */
const struct jobfile_key *jobfile_key(const struct jobfile_stage *stage, const char *name);
void jobfile_free(struct jobfile *file);

/* jobfile_order.c: the part of jobfile_read() that gives each stage its place. */
bool jobfile_order(struct jobfile *file, struct error *error);
