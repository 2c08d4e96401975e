/* Names, finds and prunes the ledgers of local runs, in the directory runs of the user's home.
 * `muster run` adds to it, and --resume and the commands that list runs look there.
 *
 * A run's file is ID-KEY.db. Ids sort by age, and the key stands for the command and its
 * directory. An empty ID-KEY.open beside it marks a run that has not yet succeeded in full. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum {
    RUN_CATALOG_ID_LENGTH = 10,
    RUN_CATALOG_SUCCEEDED_RUNS = 200,
    RUN_CATALOG_SUCCEEDED_DAYS = 30,
    RUN_CATALOG_OPEN_RUNS = 500,
    RUN_CATALOG_OPEN_DAYS = 90,
    RUN_CATALOG_MAX_MEGABYTES = 1024,
    /* So many young runs of job arrays are kept besides, since one array may have thousands. */
    RUN_CATALOG_ELEMENT_RUNS = 20000,
    RUN_CATALOG_ELEMENT_DAYS = 30,
};

struct run_catalog_run {
    char id[RUN_CATALOG_ID_LENGTH + 1];
    uint64_t key;
    bool open;
};

struct run_catalog {
    char *directory;
    struct run_catalog_run *runs; /* newest first */
    size_t count;
};

/* The key of one element of a job array, as host/slurm/element.h names it. With "" it is key
 * itself. */
uint64_t run_catalog_element_key(uint64_t key, const char *element);
/* A missing directory holds no runs. */
void run_catalog_read(struct run_catalog *catalog, const char *home);
const struct run_catalog_run *run_catalog_latest(const struct run_catalog *catalog, uint64_t key);
const struct run_catalog_run *run_catalog_find(const struct run_catalog *catalog, const char *id);
/* The caller frees it. */
char *run_catalog_path(const struct run_catalog *catalog, const struct run_catalog_run *run);
/* The directory for the output that a job in stages keeps. The caller frees it. */
char *run_catalog_store(const struct run_catalog *catalog, const struct run_catalog_run *run);
/* Creates an empty ledger that is private to the user. Sets errno on failure. */
bool run_catalog_add(const struct run_catalog *catalog, uint64_t key, uint64_t now_unix_us,
                     struct run_catalog_run *run, struct error *error);
void run_catalog_mark(const struct run_catalog *catalog, const struct run_catalog_run *run,
                      bool open);
void run_catalog_remove(const struct run_catalog *catalog, const struct run_catalog_run *run);
/* Removes the stores of the runs with this key that succeeded, which a new run supersedes. */
void run_catalog_drop_stores(const struct run_catalog *catalog, uint64_t key);
/* Removes the oldest runs past the limits above, in which the store of a run that succeeded counts.
 * The newest, and any in use, always stay. */
void run_catalog_prune(const struct run_catalog *catalog, uint64_t now_unix_us);
void run_catalog_free(struct run_catalog *catalog);
