/* What the parts of `muster drive` share. drive.c follows the plug-in, drive_part.c runs a
 * job-part, drive_pool.c takes up a job that an earlier drive left in the pool, and drive_home.c
 * keeps the directory, which is MUSTER_HOME/drives/KEY/:
 *
 *     lock
 *     data/       the data-parts at hand
 *     results/    see client/output/drive_results.h
 *     pool-job    the last job that was submitted */
#pragma once

#include "base/error.h"
#include "base/words.h"
#include "store/blob.h"

struct drive {
    struct words options; /* for `muster run` */
    struct words terms;   /* those that can change a result */
    bool pool;
    bool fresh;
    uint32_t duplicates;
    char *directory;
    char *data;
    char *results;
    int lock;
};

struct drive_part {
    const struct drive *drive;
    char *id;
    char *code;
    struct words data_ids;
    /* The rest comes from drive_part_run(). */
    char *program;
    struct words names;   /* ID.HASH, by all that a data-part's result depends on */
    struct blob_name all; /* a hash of those */
};

/* argv is the library and its arguments. */
bool drive_home_open(struct drive *drive, char *const *argv, struct error *error);
void drive_home_close(struct drive *drive);

/* Returns the exit status, which is 0 once every result is stored. */
int drive_part_run(struct drive_part *part);
void drive_part_free(struct drive_part *part);

/* Takes a struct drive_part. */
bool drive_pool_note(void *context, uint64_t job, uint64_t started_unix_us, struct error *error);
bool drive_pool_collect(const struct drive_part *part, struct error *error);
