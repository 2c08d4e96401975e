/* Writes a job file's tasks into its ledger. For --resume, it keeps each past result that is still
 * right. It all happens in one transaction, so a refusal leaves the ledger as it was. */
#include "base/console.h"
#include "cli/run/job_run.h"
#include "client/input/declared.h"
#include "ledger/apply.h"
#include "ledger/browse.h"
#include "ledger/relist.h"
#include "ledger/stages.h"
#include "wire/blobs.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { FIRST_JOB = 1 };

struct stage_state {
    Wire__Job *past;
    size_t root; /* the first stage of its family, as ledger/relist.h has them */
    /* The rest is set in a root, for the whole family. */
    bool changed; /* its output may come to differ */
    bool restarts;
};

struct filling {
    struct job_record *record;
    struct pipeline *pipeline;
    struct store *store;
    struct sql *sql;
    bool incomplete[VALIDATE_MAX_STAGES];
    bool succeeded; /* the past run did, so no unfinished work is at lock entry */
    struct stage_state stages[VALIDATE_MAX_STAGES];
    struct words news; /* said once it is committed */
};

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

static Wire__Job *spec_of(const struct filling *filling, size_t index)
{
    return &filling->pipeline->stages[index].options->job;
}

static uint64_t count_done(const struct filling *filling, size_t index)
{
    return sql_number(filling->sql, "SELECT done FROM job WHERE id = ?",
                      SQL_WITH(SQL_INT(FIRST_JOB + index)));
}

static struct relist_family family_of(const struct filling *filling, size_t root)
{
    struct relist_family family = {filling->sql, {FIRST_JOB + root}, 1};
    for (size_t i = 0; i < filling->pipeline->count; i++)
        if (i != root && filling->stages[i].root == root)
            family.jobs[family.count++] = FIRST_JOB + i;
    return family;
}

static bool has_same_place(const Wire__Stage *now, const Wire__Stage *then)
{
    return then && strcmp(now->name, then->name) == 0 && now->count == then->count &&
           now->feed == then->feed && now->parent == then->parent &&
           now->n_after == then->n_after &&
           (!now->n_after ||
            memcmp(now->after, then->after, now->n_after * sizeof *now->after) == 0);
}

static bool read_past(struct filling *filling, struct error *error)
{
    const struct pipeline *pipeline = filling->pipeline;
    for (size_t i = 0; i < pipeline->count; i++) {
        struct stage_state *stage = &filling->stages[i];
        stage->past = stages_spec(filling->sql, FIRST_JOB + i);
        if (!stage->past || !has_same_place(spec_of(filling, i)->stage, stage->past->stage))
            return sql_check(filling->sql, error) &&
                   fail_at(error, pipeline->file.path, pipeline->stages[i].text->line,
                           "the stages or their order have changed since run %s; change them back, "
                           "or start afresh without --resume",
                           filling->record->run.id);
        for (stage->root = i;
             spec_of(filling, stage->root)->stage->feed == WIRE__STAGE__FEED__EACH;)
            stage->root = spec_of(filling, stage->root)->stage->parent;
    }
    stages_find_incomplete(filling->sql, FIRST_JOB, pipeline->count, filling->incomplete);
    filling->succeeded = !memchr(filling->incomplete, true, pipeline->count);
    return true;
}

static void restart(struct filling *filling, size_t index, const char *why)
{
    const size_t root = filling->stages[index].root;
    if (!filling->stages[root].restarts && count_done(filling, root))
        words_adopt(&filling->news, alloc_format("stage %s starts over, since %s",
                                                 spec_of(filling, root)->stage->name, why));
    filling->stages[root].restarts = filling->stages[root].changed = true;
}

/* A digest of what decides the stage's tasks, apart from its input. */
static uint64_t shape_of_cutting(const struct pipeline_stage *stage)
{
    const Wire__Job *spec = &stage->options->job;
    uint64_t shape = 0;
    for (size_t i = 0; i < stage->cutting.count; i++)
        shape += XXH3_64bits(stage->cutting.items[i], strlen(stage->cutting.items[i]));
    /* Where lines are still to be cut, -X would now cut them elsewhere. */
    const bool cuts_by_command =
        spec->stage->feed == WIRE__STAGE__FEED__LINES && stage->options->feed.fill;
    for (size_t i = 0; cuts_by_command && i < spec->n_command; i++)
        shape += strlen(spec->command[i]);
    return shape;
}

static bool refuse_change(const struct filling *filling, size_t index, const char *what,
                          struct error *error)
{
    return fail_at(error, filling->pipeline->file.path, filling->pipeline->stages[index].text->line,
                   "the stage '%s' %s; change it back, or start afresh without --resume",
                   spec_of(filling, index)->stage->name, what);
}

struct listing {
    struct relist_family family;
    uint64_t shape;
};

/* A sum, so that the order of the items does not matter. */
static bool take_offer(void *context, Wire__Offer *offer, struct error *error)
{
    struct listing *listing = context;
    for (size_t i = 0; i < offer->n_tasks; i++)
        listing->shape += XXH3_64bits(offer->tasks[i]->args.data, offer->tasks[i]->args.len);
    relist_offer(&listing->family, offer);
    return sql_check(listing->family.sql, error);
}

static bool list_items(struct filling *filling, size_t root, struct error *error)
{
    struct pipeline_stage *stage = &filling->pipeline->stages[root];
    struct listing listing = {family_of(filling, root), shape_of_cutting(stage)};
    const struct pipeline_taker taker = {&listing, take_offer, NULL};
    bool by_place = false;
    for (size_t i = 0; i < listing.family.count; i++)
        by_place |=
            job_templates_uses(
                &filling->pipeline->stages[listing.family.jobs[i] - FIRST_JOB].plan.job_templates) &
            TEMPLATE_SEQ;
    sql_script(filling->sql, "SAVEPOINT list");
    relist_begin(&listing.family);
    if (!pipeline_offer(filling->pipeline, root, filling->store, &taker, error))
        return false;
    struct relist_outcome outcome = relist_end(&listing.family, by_place);
    /* Another shuffle of the same items is no other list. */
    if (stage->options->feed.shuffle && listing.shape == filling->stages[root].past->stage->shape &&
        count_done(filling, root)) {
        sql_script(filling->sql, "ROLLBACK TO list");
        outcome = (struct relist_outcome){0};
    }
    sql_script(filling->sql, "RELEASE list");
    stage->options->job.stage->shape = listing.shape;
    filling->stages[root].changed |= outcome.changed;
    return !outcome.dropped || filling->succeeded ||
           refuse_change(filling, root,
                         by_place ? "no longer lists some of its finished tasks at their {#}"
                                  : "no longer lists some of its finished tasks",
                         error);
}

static bool has_same_command(const Wire__Job *now, const Wire__Job *then)
{
    bool same = now->n_command == then->n_command;
    for (size_t i = 0; same && i < now->n_command; i++)
        same = strcmp(now->command[i], then->command[i]) == 0;
    return same;
}

/* In an unfinished job an edited command is a repair, and what has finished stays. */
static bool compare_stage(struct filling *filling, size_t index, struct error *error)
{
    Wire__Job *spec = spec_of(filling, index);
    if (filling->succeeded && !has_same_command(spec, filling->stages[index].past))
        restart(filling, index, "the job has finished and a command was edited");
    if (spec->stage->feed == WIRE__STAGE__FEED__ITEMS)
        return list_items(filling, index, error);
    spec->stage->shape = shape_of_cutting(&filling->pipeline->stages[index]);
    if (spec->stage->feed == WIRE__STAGE__FEED__EACH)
        return true;
    const bool recut = spec->stage->shape != filling->stages[index].past->stage->shape;
    if (filling->succeeded ? recut : filling->incomplete[index] && !count_done(filling, index))
        restart(filling, index, "its input is cut in another way");
    return !recut || filling->stages[index].restarts ||
           refuse_change(filling, index, "has finished tasks, and now cuts its input differently",
                         error);
}

static char *find_missing(const struct filling *filling, size_t index, const Wire__Outcome *outcome)
{
    const struct declared declared = {.job_templates =
                                          &filling->pipeline->stages[index].plan.job_templates};
    const struct template_values values =
        job_templates_values(declared.job_templates, outcome->task);
    char *missing = declared_find_missing(&declared, &values, false);
    struct deque blobs = {0};
    blobs_of_result(outcome->result, &blobs);
    for (const Wire__Blob *blob; !missing && (blob = deque_pop_front(&blobs));) {
        char *path = store_locate(filling->store, blob);
        if (!path)
            missing = alloc_format("the stored output of task %" PRIu64, outcome->task->seq);
        free(path);
    }
    deque_free(&blobs, NULL);
    return missing;
}

static void redo_missing(struct filling *filling, size_t index)
{
    const size_t root = filling->stages[index].root;
    const struct relist_family family = family_of(filling, root);
    Wire__Request request = WIRE__REQUEST__INIT;
    request.job = FIRST_JOB + index;
    bool picked = false;
    for (bool more = count_done(filling, index); more;) {
        Wire__Response *page = proto_new(&wire__response__descriptor);
        browse_output(filling->sql, &request, page);
        for (size_t i = 0; i < page->n_outcomes; i++) {
            const Wire__Outcome *outcome = page->outcomes[i];
            char *missing =
                result_failed(outcome->result) ? NULL : find_missing(filling, index, outcome);
            if (missing && !picked)
                words_adopt(&filling->news,
                            alloc_format("stage %s: " DECLARED_MISSING,
                                         spec_of(filling, index)->stage->name, missing));
            if (missing)
                relist_pick(&family, outcome->task->id);
            picked = picked || missing;
            free(missing);
        }
        more = page->more;
        request.cursor = page->cursor;
        proto_free(page);
    }
    if (picked)
        relist_redo(&family);
    filling->stages[root].changed |= picked;
}

/* A stage may have read any file of those that it comes after, so none of its results can stay. */
static void spread_changes(struct filling *filling)
{
    const size_t count = filling->pipeline->count;
    for (size_t round = 0; round < count; round++)
        for (size_t i = 0; i < count; i++) {
            const Wire__Stage *stage = spec_of(filling, i)->stage;
            const bool at_lock_entry =
                stage->feed != WIRE__STAGE__FEED__EACH || count_done(filling, i);
            for (size_t k = 0; at_lock_entry && k < stage->n_after; k++)
                if (filling->stages[filling->stages[stage->after[k]].root].changed)
                    restart(filling, i, "one that it comes after has changed");
        }
}

static void write_stage(const struct filling *filling, size_t index)
{
    const struct stage_state *stage = &filling->stages[index];
    const struct relist_family family = family_of(filling, index);
    Wire__Job *spec = spec_of(filling, index);
    const bool has_lines = spec->stage->feed == WIRE__STAGE__FEED__LINES;
    if (stage->restarts && has_lines) {
        relist_clear(&family);
    } else if (stage->restarts) {
        relist_pick(&family, 0);
        relist_redo(&family);
    } else if (has_lines) {
        spec->stage->slots = stage->past->stage->slots; /* so that -X goes on as it began */
    }
    if (stage->changed)
        relist_reopen(&family);
    spec->token = stage->past->token;
    struct buffer bytes = {0};
    proto_pack(spec, &bytes);
    sql_run(filling->sql, "UPDATE job SET spec = ? WHERE id = ?",
            SQL_WITH(SQL_BLOB(bytes.data, bytes.size), SQL_INT(FIRST_JOB + index)));
    buffer_free(&bytes);
}

static bool update(struct filling *filling, struct error *error)
{
    const size_t count = filling->pipeline->count;
    relist_prepare(filling->sql);
    sql_script(filling->sql, "BEGIN");
    for (size_t i = 0; i < count; i++)
        if (!compare_stage(filling, i, error)) {
            sql_script(filling->sql, "ROLLBACK");
            return false;
        }
    for (size_t i = 0; i < count; i++)
        if (!filling->stages[filling->stages[i].root].restarts)
            redo_missing(filling, i);
    spread_changes(filling);
    for (size_t i = 0; i < count; i++)
        write_stage(filling, i);
    sql_script(filling->sql, "COMMIT");
    return sql_check(filling->sql, error);
}

bool job_fill(struct job_record *record, struct pipeline *pipeline, struct store *store,
              struct error *error)
{
    struct filling filling = {record, pipeline, store, .sql = &record->ledger->sql};
    pipeline->submit.job = FIRST_JOB;
    const bool resumed = stages_count(filling.sql, FIRST_JOB);
    const bool filled =
        (resumed ||
         apply(record->ledger, LEDGER_WRITE(SUBMIT, submit, &pipeline->submit), error)) &&
        read_past(&filling, error) && update(&filling, error) &&
        (!resumed || apply(record->ledger, LEDGER_WRITE(RETRY, retry, FIRST_JOB), error));
    if (filled && resumed) {
        run_catalog_mark(&record->run_catalog, &record->run, true);
        console_say_each(&filling.news);
        console_say("keeping the %" PRIu64 " results of run %s",
                    sql_number(filling.sql, "SELECT sum(done) FROM job", NULL), record->run.id);
    }
    for (size_t i = 0; i < pipeline->count; i++)
        proto_free(filling.stages[i].past);
    words_free(&filling.news);
    return filled;
}
