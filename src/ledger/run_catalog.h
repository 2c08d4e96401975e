/* The ledgers of local runs, in one directory.
 *
 * A run's file is ID-KEY.db. Ids sort by age, and the key stands for the command and its
 * directory. An empty ID-KEY.open beside it marks a run that has not yet succeeded in full. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum {
    SHELF_ID_LENGTH = 10,
    SHELF_SUCCEEDED_RUNS = 200,
    SHELF_SUCCEEDED_DAYS = 30,
    SHELF_OPEN_RUNS = 500,
    SHELF_OPEN_DAYS = 90,
    SHELF_MAX_MEGABYTES = 1024,
    /* So many young runs of job arrays are kept besides, since one array may have thousands. */
    SHELF_ELEMENT_RUNS = 20000,
    SHELF_ELEMENT_DAYS = 30,
};

struct shelf_run {
    char id[SHELF_ID_LENGTH + 1];
    uint64_t key;
    bool open;
};

struct shelf {
    char *directory;
    struct shelf_run *runs; /* newest first */
    size_t count;
};

/* The key of one element of a job array, as host/slurm/element.h names it. With "" it is key
 * itself. */
uint64_t shelf_element_key(uint64_t key, const char *element);
/* A missing directory holds no runs. */
void shelf_read(struct shelf *shelf, const char *home);
const struct shelf_run *shelf_latest(const struct shelf *shelf, uint64_t key);
const struct shelf_run *shelf_find(const struct shelf *shelf, const char *id);
/* The caller frees it. */
char *shelf_path(const struct shelf *shelf, const struct shelf_run *run);
/* The directory for the output that a job in stages keeps. The caller frees it. */
char *shelf_store(const struct shelf *shelf, const struct shelf_run *run);
/* Creates an empty ledger that is private to the user. Sets errno on failure. */
bool shelf_add(const struct shelf *shelf, uint64_t key, uint64_t now_unix_us, struct shelf_run *run,
               struct error *error);
void shelf_mark(const struct shelf *shelf, const struct shelf_run *run, bool open);
void shelf_remove(const struct shelf *shelf, const struct shelf_run *run);
/* Removes the stores of the runs with this key that succeeded, which a new run supersedes. */
void shelf_drop_stores(const struct shelf *shelf, uint64_t key);
/* Removes the oldest runs past the limits above, in which the store of a run that succeeded counts.
 * The newest, and any in use, always stay. */
void shelf_prune(const struct shelf *shelf, uint64_t now_unix_us);
void shelf_free(struct shelf *shelf);
