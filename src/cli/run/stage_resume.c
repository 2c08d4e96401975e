#include "cli/run/stage_resume.h"

#include "base/console.h"
#include "client/input/declared.h"
#include "ledger/recover.h"
#include "spec/plan/plan_recall.h"
#include "store/pins.h"
#include "wire/ending.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/stage_id.h"
#include "wire/validate.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct stage_state {
    Wire__Response *past; /* the first page of its tasks, which has its specification */
    size_t root;          /* the first stage of its family, as ledger/relist.h has them */
    /* The rest is set in a root, for the whole family. */
    uint64_t total; /* of its new list */
    bool relisted;  /* that list is not the old one */
    bool restarts;
    bool changed; /* its output may come to differ */
};

struct stage_resume {
    const struct stage_resume_job *job;
    struct pipeline *pipeline;
    struct error *error;
    struct sql sql;       /* the old lists and the new ones */
    Wire__Response *view; /* its first job has the counts of each stage */
    bool succeeded;       /* the past job did, so no unfinished work is at stake */
    struct stage_state stages[VALIDATE_MAX_STAGES];
    struct words messages; /* printed once the changes are made */
};

static struct plan *plan_of(const struct stage_resume *resume, size_t index)
{
    return &resume->pipeline->stages[index].plan;
}

static Wire__Job *spec_of(const struct stage_resume *resume, size_t index)
{
    return plan_of(resume, index)->submit.spec;
}

static const Wire__JobView *view_of(const struct stage_resume *resume, size_t index)
{
    return resume->view->jobs[0]->stages[index];
}

/* Reading the past job */

static Wire__Response *ask_for_tasks(const struct stage_resume *resume, size_t index,
                                     uint64_t cursor)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__TASKS, resume->job->id);
    request.stage_index = (uint32_t)index;
    request.cursor = cursor;
    return resume->job->ask(resume->job->context, &request, resume->error);
}

static bool read_counts(struct stage_resume *resume)
{
    proto_free(resume->view);
    resume->view = ask_for_tasks(resume, 0, 0);
    return resume->view;
}

static bool is_incomplete(const Wire__JobView *stage)
{
    return !stage->ended || stage->exit_status ||
           (stage->cause && !ending_is_halt((Wire__Ended__Cause)stage->cause));
}

static bool has_same_place(const Wire__Stage *now, const Wire__Stage *then)
{
    return then && strcmp(now->name, then->name) == 0 && now->count == then->count &&
           now->feed == then->feed && now->parent == then->parent &&
           now->n_after == then->n_after &&
           (!now->n_after ||
            memcmp(now->after, then->after, now->n_after * sizeof *now->after) == 0);
}

static bool read_stages(struct stage_resume *resume)
{
    const struct pipeline *pipeline = resume->pipeline;
    resume->succeeded = true;
    for (size_t i = 0; i < pipeline->count; i++) {
        struct stage_state *stage = &resume->stages[i];
        stage->past = ask_for_tasks(resume, i, 0);
        if (!stage->past)
            return false;
        if (!has_same_place(spec_of(resume, i)->stage, stage->past->spec->stage))
            return fail_at(resume->error, pipeline->file.path, pipeline->stages[i].text->line,
                           "the stages or their order have changed since %s; change them back, "
                           "or start afresh without --resume",
                           resume->job->name);
        for (stage->root = i; spec_of(resume, stage->root)->stage->feed == WIRE__STAGE__FEED__EACH;)
            stage->root = spec_of(resume, stage->root)->stage->parent;
        resume->succeeded = resume->succeeded && !is_incomplete(view_of(resume, i));
    }
    return true;
}

/* statement takes the stage, the id, the arguments, the whole task and one more number. */
static void insert_task(struct stage_resume *resume, const char *statement, size_t index,
                        const Wire__Task *task, uint64_t number)
{
    struct buffer bytes = {0};
    proto_pack(task, &bytes);
    sql_run(&resume->sql, statement,
            SQL_WITH(SQL_INT(index), SQL_INT(task->id),
                     SQL_BLOB(task->args.len ? task->args.data : (void *)"", task->args.len),
                     SQL_BLOB(bytes.data, bytes.size), SQL_INT(number)));
    buffer_free(&bytes);
}

static bool read_old_list(struct stage_resume *resume, size_t index)
{
    for (uint64_t cursor = resume->stages[index].past->cursor; cursor;) {
        Wire__Response *page = ask_for_tasks(resume, index, cursor);
        if (!page)
            return false;
        for (size_t i = 0; i < page->n_tasks; i++)
            insert_task(resume, "INSERT INTO past VALUES (?, ?, ?, ?, ?)", index,
                        page->tasks[i]->task,
                        page->tasks[i]->state == WIRE__TASK_VIEW__STATE__DONE);
        cursor = page->more ? page->cursor : 0;
        proto_free(page);
    }
    return true;
}

struct listing {
    struct stage_resume *resume;
    size_t index;
};

/* It takes the tasks out of the offer, so that their files stay pinned until they are sent. */
static bool take_offer(void *context, Wire__Offer *offer, struct error *error)
{
    const struct listing *listing = context;
    for (size_t i = 0; i < offer->n_tasks; i++) {
        insert_task(listing->resume, "INSERT INTO listed VALUES (?, ?, ?, ?, ?)", listing->index,
                    offer->tasks[i], 0);
        proto_free(offer->tasks[i]);
    }
    offer->n_tasks = 0;
    listing->resume->stages[listing->index].total = offer->total;
    return sql_check(&listing->resume->sql, error);
}

static void work_aside(void *context, void (*work)(void *argument), void *argument)
{
    const struct stage_resume_job *job = ((struct listing *)context)->resume->job;
    job->aside(job->context, work, argument);
}

/* The list is shuffled and spread as it was before, so that it gives the same tasks. */
static bool read_new_list(struct stage_resume *resume, size_t index)
{
    struct plan *plan = plan_of(resume, index);
    const Wire__Job *past = resume->stages[index].past->spec;
    plan_recall_token(plan, past);
    if (plan->options->feed.spread)
        plan->options->feed.spread = past->stage->slots;
    const struct pipeline_taker taker = {&(struct listing){resume, index}, take_offer,
                                         resume->job->aside ? work_aside : NULL};
    return pipeline_offer(resume->pipeline, index, resume->job->store, &taker, resume->error);
}

/* Deciding what is still right */

static void restart(struct stage_resume *resume, size_t index, const char *why)
{
    const size_t root = resume->stages[index].root;
    if (!resume->stages[root].restarts && view_of(resume, root)->done)
        words_adopt(&resume->messages, alloc_format("stage %s starts over, since %s",
                                                    spec_of(resume, root)->stage->name, why));
    resume->stages[root].restarts = resume->stages[root].changed = true;
}

static bool refuse_change(const struct stage_resume *resume, size_t index, const char *what)
{
    return fail_at(resume->error, resume->pipeline->file.path,
                   resume->pipeline->stages[index].text->line,
                   "the stage '%s' %s; change it back, or start afresh without --resume",
                   spec_of(resume, index)->stage->name, what);
}

static bool family_uses_seq(const struct stage_resume *resume, size_t root)
{
    for (size_t i = 0; i < resume->pipeline->count; i++)
        if (resume->stages[i].root == root &&
            (job_templates_uses(&plan_of(resume, i)->job_templates) & TEMPLATE_SEQ))
            return true;
    return false;
}

/* Sets `was` in each listed task to the id of the past task that it is. */
static bool match_list(struct stage_resume *resume, size_t index)
{
    struct sql *sql = &resume->sql;
    struct stage_state *stage = &resume->stages[index];
    const struct sql_value *key = SQL_WITH(SQL_INT(index));
    sql_run(sql,
            "UPDATE listed SET was = id WHERE stage = ?1 AND"
            " args = (SELECT args FROM past WHERE stage = ?1 AND id = listed.id)",
            key);
    const uint64_t unmoved = (uint64_t)sqlite3_changes(sql->handle);
    stage->relisted = unmoved != stage->total || !view_of(resume, index)->sealed ||
                      unmoved != sql_number(sql, "SELECT count(*) FROM past WHERE stage = ?", key);
    stage->changed |= stage->relisted;
    const bool by_place = family_uses_seq(resume, index);
    /* Among the others, the nth task with some arguments is the nth that had them. */
    if (stage->relisted && !by_place)
        sql_run(
            sql,
            "UPDATE listed SET was = old FROM (SELECT max(old) AS old, max(new) AS new FROM ("
            " SELECT id AS old, NULL AS new, args,"
            "  row_number() OVER (PARTITION BY args ORDER BY id) AS nth FROM past"
            "  WHERE stage = ?1 AND id NOT IN (SELECT was FROM listed WHERE stage = ?1)"
            " UNION ALL SELECT NULL, id, args, row_number() OVER (PARTITION BY args ORDER BY id)"
            "  FROM listed WHERE stage = ?1 AND NOT was)"
            " GROUP BY args, nth HAVING count(*) = 2) WHERE stage = ?1 AND id = new",
            key);
    sql_run(sql,
            "INSERT INTO dropped SELECT stage, id, done FROM past WHERE stage = ?1"
            " AND id NOT IN (SELECT was FROM listed WHERE stage = ?1)",
            key);
    return resume->succeeded || stage->restarts ||
           !sql_number(sql, "SELECT 1 FROM dropped WHERE stage = ? AND done", key) ||
           refuse_change(resume, index,
                         by_place ? "no longer lists some of its finished tasks at their {#}"
                                  : "no longer lists some of its finished tasks");
}

static bool has_same_command(const Wire__Job *now, const Wire__Job *then)
{
    bool same = now->n_command == then->n_command;
    for (size_t i = 0; same && i < now->n_command; i++)
        same = strcmp(now->command[i], then->command[i]) == 0;
    return same;
}

static size_t command_length(const Wire__Job *spec)
{
    size_t length = 0;
    for (size_t i = 0; i < spec->n_command; i++)
        length += strlen(spec->command[i]);
    return length;
}

/* A local ledger of format 1 has the options as words. */
static bool has_same_cutting(const struct pipeline_stage *stage, const Wire__Stage *then)
{
    if (then->cutting)
        return proto_same(then->cutting, stage->options->job.stage->cutting);
    bool same = stage->cutting.count == then->n_old_cutting;
    for (size_t i = 0; same && i < then->n_old_cutting; i++)
        same = words_contain(&stage->cutting, then->old_cutting[i]);
    return same;
}

/* Under -X, the length of the command decides where lines are cut. */
static bool cuts_alike(const struct pipeline_stage *stage, const Wire__Job *then)
{
    return has_same_cutting(stage, then->stage) &&
           (!stage->options->feed.fill ||
            command_length(&stage->options->job) == command_length(then));
}

/* In an unfinished job an edited command is a repair, and what has finished stays. */
static bool compare_stage(struct stage_resume *resume, size_t index)
{
    const Wire__Job *spec = spec_of(resume, index), *past = resume->stages[index].past->spec;
    const Wire__JobView *view = view_of(resume, index);
    if (resume->succeeded && !has_same_command(spec, past))
        restart(resume, index, "the job has finished and a command was edited");
    if (plan_recall_names_moved(plan_of(resume, index), past))
        restart(resume, index, "the header's names have moved");
    if (!resume->job->find_lost && past->stage->transient && !spec->stage->transient)
        restart(resume, index, "its output was not kept");
    if (spec->stage->feed == WIRE__STAGE__FEED__ITEMS)
        return read_old_list(resume, index) && read_new_list(resume, index) &&
               match_list(resume, index);
    if (spec->stage->feed == WIRE__STAGE__FEED__EACH)
        return true;
    const bool recut = !cuts_alike(&resume->pipeline->stages[index], past);
    const bool may_be_running = resume->job->let_end && !resume->view->jobs[0]->ended;
    if (resume->succeeded ? recut
                          : is_incomplete(view) && !view->done && (recut || !may_be_running))
        restart(resume, index, "its input is cut in another way");
    return !recut || resume->stages[index].restarts ||
           refuse_change(resume, index, "has finished tasks, and now cuts its input differently");
}

static bool find_lost_files(struct stage_resume *resume, size_t index)
{
    const struct stage_resume_job *job = resume->job;
    const size_t root = resume->stages[index].root;
    Wire__Request request =
        session_request(WIRE__REQUEST__KIND__OUTPUT, stage_id_of(job->id, index));
    bool found = false;
    for (bool more = job->find_lost && !resume->stages[root].restarts; more;) {
        Wire__Response *page = job->ask(job->context, &request, resume->error);
        if (!page)
            return false;
        for (size_t i = 0; i < page->n_outcomes; i++) {
            const Wire__Outcome *outcome = page->outcomes[i];
            const struct sql_value *key = SQL_WITH(SQL_INT(root), SQL_INT(outcome->task->id));
            if (result_failed(outcome->result) ||
                sql_number(&resume->sql, "SELECT 1 FROM dropped WHERE stage = ? AND id = ?", key))
                continue;
            char *lost = job->find_lost(job->context, index, outcome);
            if (lost && !found)
                words_adopt(&resume->messages,
                            alloc_format("stage %s: " DECLARED_MISSING,
                                         spec_of(resume, index)->stage->name, lost));
            if (lost)
                sql_run(&resume->sql, "INSERT OR IGNORE INTO redone VALUES (?, ?)", key);
            found = found || lost;
            free(lost);
        }
        more = page->more;
        request.cursor = page->cursor;
        proto_free(page);
    }
    resume->stages[root].changed |= found;
    return true;
}

/* A stage may have read any file of those that it comes after, so none of its results can stay. */
static void spread_changes(struct stage_resume *resume)
{
    const size_t count = resume->pipeline->count;
    for (size_t round = 0; round < count; round++)
        for (size_t i = 0; i < count; i++) {
            const Wire__Stage *stage = spec_of(resume, i)->stage;
            const bool affected =
                stage->feed != WIRE__STAGE__FEED__EACH || view_of(resume, i)->done;
            for (size_t k = 0; affected && k < stage->n_after; k++)
                if (resume->stages[resume->stages[stage->after[k]].root].changed)
                    restart(resume, i, "one that it comes after has changed");
        }
}

static bool decide(struct stage_resume *resume)
{
    const struct stage_resume_job *job = resume->job;
    const size_t count = resume->pipeline->count;
    bool decided = read_counts(resume) && read_stages(resume), changed = false;
    for (size_t i = 0; decided && i < count; i++)
        decided = compare_stage(resume, i);
    for (size_t i = 0; decided && i < count; i++) {
        decided = find_lost_files(resume, i);
        changed = changed || resume->stages[resume->stages[i].root].changed;
    }
    decided = decided && sql_check(&resume->sql, resume->error);
    /* The tasks that still run may give a later stage results that the change makes wrong. */
    if (decided && changed && job->let_end)
        decided = job->let_end(job->context, resume->error) && read_counts(resume);
    if (decided)
        spread_changes(resume);
    return decided;
}

/* Sending the changes */

static struct amender amender_of(const struct stage_resume *resume, size_t index)
{
    const struct stage_resume_job *job = resume->job;
    return (struct amender){
        .store = job->store, .job = stage_id_of(job->id, index), .notes = job->notes};
}

static bool send_changes(const struct stage_resume *resume, struct amender *amender)
{
    const struct stage_resume_job *job = resume->job;
    const bool sent =
        !amender->offer || ((!job->let_end || job->let_end(job->context, resume->error)) &&
                            job->amend(job->context, amender->offer, resume->error));
    amender_free(amender);
    return sent;
}

static bool drop_results(struct stage_resume *resume, size_t index)
{
    struct amender amender = amender_of(resume, index);
    if (resume->stages[index].restarts)
        amender_offer(&amender)->amendment->restart = true;
    sqlite3_stmt *rows =
        sql_query(&resume->sql, "SELECT id FROM redone WHERE stage = ?", SQL_WITH(SQL_INT(index)));
    bool sent = true;
    while (sent && sql_row(&resume->sql, rows)) {
        amender_redo(&amender, sql_column(rows, 0));
        sent = !amender_is_full(&amender) || send_changes(resume, &amender);
    }
    sqlite3_reset(rows);
    return sent && send_changes(resume, &amender);
}

/* A task that keeps its result needs no files, so it is sent only if it has moved. */
static void add_task(struct amender *amender, Wire__Task *task, const Wire__Task *old, bool keeps,
                     uint64_t displacement)
{
    if (old && old->id != task->id)
        task->replaces = old->id < task->id ? old->id + displacement : old->id;
    if (!keeps) {
        amender_compare_task(amender, old, task);
        return;
    }
    Wire__Task bare = WIRE__TASK__INIT;
    bare.id = bare.seq = task->id;
    bare.attempt = 1;
    bare.replaces = task->replaces;
    bare.args = task->args;
    if (bare.replaces)
        amender_compare_task(amender, NULL, proto_copy(&bare));
    pins_release_task(amender->store, task);
    proto_free(task);
}

/* The tasks go in order, so one that was at an earlier place has been displaced by now. */
static bool send_list(struct stage_resume *resume, size_t index)
{
    struct sql *sql = &resume->sql;
    const struct stage_state *stage = &resume->stages[index];
    const uint64_t displacement =
        stage->relisted ? MAX(stage->past->last_task, stage->total) + 1 : 0;
    struct amender amender = amender_of(resume, index);
    sqlite3_stmt *rows = sql_query(
        sql,
        "SELECT listed.task, past.task, was, done AND (?1, was) NOT IN redone FROM listed LEFT "
        "JOIN past"
        " ON past.stage = ?1 AND past.id = was WHERE listed.stage = ?1 ORDER BY listed.id",
        SQL_WITH(SQL_INT(index)));
    bool sent = true;
    for (bool more = true; sent && more;) {
        more = sql_row(sql, rows);
        Wire__Task *task = more ? recover_column(sql, rows, 0, &wire__task__descriptor) : NULL;
        if (task) {
            Wire__Task *old =
                sql_column(rows, 2) ? recover_column(sql, rows, 1, &wire__task__descriptor) : NULL;
            add_task(&amender, task, old, sql_column(rows, 3) && !stage->restarts, displacement);
            proto_free(old);
        }
        if (more && !amender_is_full(&amender))
            continue;
        if (displacement) {
            Wire__Offer *offer = amender_offer(&amender);
            offer->amendment->displacement = displacement;
            offer->seal = !more;
            offer->total = stage->total;
        }
        sent = sql_check(sql, resume->error) && send_changes(resume, &amender);
    }
    sqlite3_reset(rows);
    amender_free(&amender);
    return sent;
}

static bool send_stage(struct stage_resume *resume, size_t index)
{
    const struct stage_state *stage = &resume->stages[index];
    Wire__Job *spec = spec_of(resume, index);
    if (!stage->restarts || spec->stage->feed != WIRE__STAGE__FEED__LINES)
        spec->stage->slots = stage->past->spec->stage->slots; /* so that -X goes on as it began */
    struct amender amender = amender_of(resume, index);
    amender_compare_spec(&amender, stage->past->spec, spec);
    return send_changes(resume, &amender) && send_list(resume, index);
}

bool stage_resume(const struct stage_resume_job *job, struct pipeline *pipeline,
                  struct error *error)
{
    struct stage_resume resume = {.job = job, .pipeline = pipeline, .error = error};
    sql_open_scratch(&resume.sql);
    sql_script(&resume.sql,
               "CREATE TABLE past (stage, id, args, task, done, PRIMARY KEY (stage, id));"
               "CREATE TABLE listed (stage, id, args, task, was, PRIMARY KEY (stage, id));"
               "CREATE TABLE dropped (stage, id, done, PRIMARY KEY (stage, id));"
               "CREATE TABLE redone (stage, id, PRIMARY KEY (stage, id)); BEGIN");
    bool resumed = decide(&resume);
    for (size_t i = 0; resumed && i < pipeline->count; i++)
        resumed = drop_results(&resume, i);
    for (size_t i = 0; resumed && i < pipeline->count; i++)
        resumed = send_stage(&resume, i);
    if (resumed)
        console_say_each(&resume.messages);
    for (size_t i = 0; i < pipeline->count; i++)
        proto_free(resume.stages[i].past);
    proto_free(resume.view);
    words_free(&resume.messages);
    sql_close(&resume.sql);
    return resumed;
}
