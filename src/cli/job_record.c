#include "base/file.h"
#include "cli/command.h"
#include "cli/home.h"
#include "cli/job.h"
#include "ledger/apply.h"
#include "ledger/stages.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { FIRST_JOB = 1 };

/* Runs with one key are the same file in the same directory. */
static uint64_t key_of(const struct pipeline *pipeline)
{
    const char *directory = pipeline->submit.spec->directory, *typed = pipeline->file.path;
    char *real = realpath(typed, NULL);
    const char *path = real ? real : typed;
    const uint64_t key =
        XXH3_64bits_withSeed(path, strlen(path), XXH3_64bits(directory, strlen(directory)));
    free(real);
    return key;
}

bool job_record_open(struct job_record *record, const struct pipeline *pipeline, bool resume,
                     struct error *error)
{
    home_read_shelf(&record->shelf);
    if (!record->shelf.directory)
        return fail(error, "a job's stages need a ledger, and neither MUSTER_HOME nor HOME is set");
    const uint64_t key = key_of(pipeline), now_us = pipeline->submit.started_unix_us;
    const struct shelf_run *latest = shelf_latest(&record->shelf, key);
    if (resume && latest && !latest->open) {
        command_say("nothing to resume: run %s of this file has finished", latest->id);
        return true;
    }
    if (resume && !latest)
        command_say("nothing to resume: no earlier run of this file in this directory, so every "
                    "task runs");
    if (!resume && latest && latest->open)
        command_say(
            "starting afresh, though run %s of this file is unfinished; --resume would have "
            "continued it",
            latest->id);
    if (resume && latest) {
        record->run = *latest;
    } else {
        if (!shelf_add(&record->shelf, key, now_us, &record->run, error))
            return false;
        shelf_mark(&record->shelf, &record->run, true);
        shelf_prune(&record->shelf, now_us);
    }
    char *path = shelf_path(&record->shelf, &record->run);
    record->store_directory = shelf_store(&record->shelf, &record->run);
    record->ledger = ledger_open(path, LEDGER_OWN, error);
    free(path);
    return record->ledger;
}

static bool apply(struct ledger *ledger, const Wire__Write *write, struct error *error)
{
    struct buffer frames = {0};
    struct deque loaded = {0};
    proto_pack_frame(write, &frames);
    const bool applied = apply_writes(ledger, &frames, &loaded, error);
    deque_free(&loaded, proto_free);
    buffer_free(&frames);
    return applied;
}

struct filling {
    struct ledger *ledger; /* NULL if the stage has its tasks already */
    uint64_t shape;
};

/* A sum, so that the order of the items does not matter. */
static bool take_offer(void *context, Wire__Offer *offer, struct error *error)
{
    struct filling *filling = context;
    for (size_t i = 0; i < offer->n_tasks; i++)
        filling->shape += XXH3_64bits(offer->tasks[i]->args.data, offer->tasks[i]->args.len);
    return !filling->ledger || apply(filling->ledger, LEDGER_WRITE(OFFER, offer, offer), error);
}

static bool has_same_place(const Wire__Stage *now, const Wire__Stage *then)
{
    return then && strcmp(now->name, then->name) == 0 && now->count == then->count &&
           now->feed == then->feed && now->parent == then->parent &&
           now->n_after == then->n_after &&
           (!now->n_after ||
            memcmp(now->after, then->after, now->n_after * sizeof *now->after) == 0);
}

/* A stage with nothing done starts over, so it may have been edited freely. */
static bool clear_if_untouched(struct sql *sql, uint64_t job)
{
    static const char *const statements[] = {
        "DELETE FROM task WHERE job = ?", "DELETE FROM attempt WHERE job = ?",
        "DELETE FROM cause WHERE job = ?", "DELETE FROM mishap WHERE job = ?",
        "UPDATE job SET last_task = 0, tasks = 0, sealed = 0 WHERE id = ?"};
    const struct sql_value *id = SQL_WITH(SQL_INT(job));
    if (sql_number(sql, "SELECT done OR ended FROM job WHERE id = ?", id))
        return false;
    sql_run(sql, "BEGIN", NULL);
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        sql_run(sql, statements[i], id);
    sql_run(sql, "COMMIT", NULL);
    return true;
}

static bool fill_stage(struct ledger *ledger, struct pipeline *pipeline, size_t index,
                       struct store *store, struct error *error)
{
    struct pipeline_stage *stage = &pipeline->stages[index];
    Wire__Job *spec = &stage->options->job;
    Wire__Job *past = stages_spec(&ledger->sql, FIRST_JOB + index);
    if (!past)
        return sql_check(&ledger->sql, error) && fail(error, "%s lacks a stage", ledger->sql.name);
    const bool is_heir = spec->stage->feed == WIRE__STAGE__FEED__EACH;
    const bool afresh = is_heir || clear_if_untouched(&ledger->sql, FIRST_JOB + index);
    const uint64_t past_shape = past->stage->shape;
    spec->token = past->token;
    spec->stage->slots = afresh ? spec->stage->slots : past->stage->slots;
    proto_free(past);

    struct filling filling = {.ledger = afresh ? ledger : NULL};
    for (size_t i = 0; i < stage->cutting.count; i++)
        filling.shape += XXH3_64bits(stage->cutting.items[i], strlen(stage->cutting.items[i]));
    /* Where lines are still to be cut, -X would now cut them elsewhere. */
    const bool cuts_by_command =
        spec->stage->feed == WIRE__STAGE__FEED__LINES && stage->options->feed.fill;
    for (size_t i = 0; cuts_by_command && i < spec->n_command; i++)
        filling.shape += strlen(spec->command[i]);
    const struct pipeline_taker taker = {&filling, take_offer, NULL};
    if (!pipeline_offer(pipeline, index, store, &taker, error))
        return false;
    if (!afresh && filling.shape != past_shape)
        return fail_at(error, pipeline->file.path, stage->text->line,
                       "the tasks of the stage '%s' have changed since some of them finished; "
                       "change them back, or start afresh without --resume",
                       spec->stage->name);
    spec->stage->shape = filling.shape;
    struct buffer bytes = {0};
    proto_pack(spec, &bytes);
    sql_run(&ledger->sql, "UPDATE job SET spec = ? WHERE id = ?",
            SQL_WITH(SQL_BLOB(bytes.data, bytes.size), SQL_INT(FIRST_JOB + index)));
    buffer_free(&bytes);
    return sql_check(&ledger->sql, error);
}

static bool reopen(struct job_record *record, const struct pipeline *pipeline, struct error *error)
{
    struct sql *sql = &record->ledger->sql;
    for (size_t i = 0; i < pipeline->count; i++) {
        const struct jobfile_stage *text = pipeline->stages[i].text;
        Wire__Job *past = stages_spec(sql, FIRST_JOB + i);
        const bool same = past && has_same_place(text->place, past->stage);
        proto_free(past);
        if (!same)
            return sql_check(sql, error) &&
                   fail_at(error, pipeline->file.path, text->line,
                           "the stages or their order have changed since run %s; change them back, "
                           "or start afresh without --resume",
                           record->run.id);
    }
    command_say("keeping the %" PRIu64 " results of run %s",
                sql_number(sql, "SELECT sum(done) FROM job", NULL), record->run.id);
    return apply(record->ledger, LEDGER_WRITE(RETRY, retry, FIRST_JOB), error);
}

bool job_record_fill(struct job_record *record, struct pipeline *pipeline, struct store *store,
                     struct error *error)
{
    pipeline->submit.job = FIRST_JOB;
    bool filled =
        stages_count(&record->ledger->sql, FIRST_JOB)
            ? reopen(record, pipeline, error)
            : apply(record->ledger, LEDGER_WRITE(SUBMIT, submit, &pipeline->submit), error);
    for (size_t i = 0; filled && i < pipeline->count; i++)
        filled = fill_stage(record->ledger, pipeline, i, store, error);
    return filled;
}

void job_record_close(struct job_record *record, bool succeeded)
{
    if (succeeded && record->ledger) {
        shelf_mark(&record->shelf, &record->run, false);
        file_remove_tree(record->store_directory);
    }
    ledger_close(record->ledger);
    shelf_free(&record->shelf);
    free(record->store_directory);
}
