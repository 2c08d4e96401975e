/* Finds or makes the ledger and the store of a job file that runs on this machine. */
#include "base/console.h"
#include "cli/run/job_run.h"
#include "client/home.h"
#include "host/slurm/element.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

/* Runs with one key are the same file in the same directory, and the same element of any job
 * array. */
static uint64_t key_of(const struct pipeline *pipeline)
{
    const char *directory = pipeline->submit.spec->directory, *typed = pipeline->file.path;
    char *real = realpath(typed, NULL);
    const char *path = real ? real : typed;
    uint64_t key =
        XXH3_64bits_withSeed(path, strlen(path), XXH3_64bits(directory, strlen(directory)));
    char *element = element_name();
    key = run_catalog_element_key(key, element);
    free(element);
    free(real);
    return key;
}

static bool has_store(const struct run_catalog *run_catalog, const struct run_catalog_run *run)
{
    char *store = run_catalog_store(run_catalog, run);
    const bool found = access(store, F_OK) == 0;
    free(store);
    return found;
}

bool job_record_open(struct job_record *record, const struct pipeline *pipeline,
                     struct error *error)
{
    home_read_run_catalog(&record->run_catalog);
    if (!record->run_catalog.directory)
        return fail(error, "a job's stages need a ledger, and neither MUSTER_HOME nor HOME is set");
    const uint64_t key = key_of(pipeline), now_us = pipeline->submit.started_unix_us;
    const struct run_catalog_run *latest = run_catalog_latest(&record->run_catalog, key);
    bool resume = pipeline->resumes;
    if (resume && latest && !latest->open && !has_store(&record->run_catalog, latest)) {
        console_say("run %s of this file has finished and its output is not kept, so every task "
                    "runs",
                    latest->id);
        resume = false;
    }
    if (resume && !latest)
        console_say("nothing to resume: no earlier run of this file in this directory, so every "
                    "task runs");
    if (!resume && latest && latest->open)
        console_say(
            "starting afresh, though run %s of this file is unfinished; --resume would have "
            "continued it",
            latest->id);
    if (resume && latest) {
        record->run = *latest;
    } else {
        if (!run_catalog_add(&record->run_catalog, key, now_us, &record->run, error))
            return false;
        run_catalog_mark(&record->run_catalog, &record->run, true);
        run_catalog_drop_stores(&record->run_catalog, key);
        run_catalog_prune(&record->run_catalog, now_us);
    }
    char *path = run_catalog_path(&record->run_catalog, &record->run);
    record->store_directory = run_catalog_store(&record->run_catalog, &record->run);
    record->ledger = ledger_open(path, LEDGER_OWN, error);
    free(path);
    return record->ledger;
}

void job_record_close(struct job_record *record, bool succeeded)
{
    if (succeeded)
        run_catalog_mark(&record->run_catalog, &record->run, false);
    ledger_close(record->ledger);
    run_catalog_free(&record->run_catalog);
    free(record->store_directory);
}
