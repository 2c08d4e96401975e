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
    key = shelf_element_key(key, element);
    free(element);
    free(real);
    return key;
}

static bool has_store(const struct shelf *shelf, const struct shelf_run *run)
{
    char *store = shelf_store(shelf, run);
    const bool found = access(store, F_OK) == 0;
    free(store);
    return found;
}

bool job_record_open(struct job_record *record, const struct pipeline *pipeline,
                     struct error *error)
{
    home_read_shelf(&record->shelf);
    if (!record->shelf.directory)
        return fail(error, "a job's stages need a ledger, and neither MUSTER_HOME nor HOME is set");
    const uint64_t key = key_of(pipeline), now_us = pipeline->submit.started_unix_us;
    const struct shelf_run *latest = shelf_latest(&record->shelf, key);
    bool resume = pipeline->resumes;
    if (resume && latest && !latest->open && !has_store(&record->shelf, latest)) {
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
        if (!shelf_add(&record->shelf, key, now_us, &record->run, error))
            return false;
        shelf_mark(&record->shelf, &record->run, true);
        shelf_drop_stores(&record->shelf, key);
        shelf_prune(&record->shelf, now_us);
    }
    char *path = shelf_path(&record->shelf, &record->run);
    record->store_directory = shelf_store(&record->shelf, &record->run);
    record->ledger = ledger_open(path, LEDGER_OWN, error);
    free(path);
    return record->ledger;
}

void job_record_close(struct job_record *record, bool succeeded)
{
    if (succeeded)
        shelf_mark(&record->shelf, &record->run, false);
    ledger_close(record->ledger);
    shelf_free(&record->shelf);
    free(record->store_directory);
}
