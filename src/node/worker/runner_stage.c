#include "node/worker/runner_stage.h"

#include "store/export.h"
#include "wire/blobs.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <stdlib.h>

/* Each try fetches what the one before missed, so a third is rare. */
enum { MAX_TRIES = 4 };

Wire__Result *runner_unstarted(bool broken, const char *trouble)
{
    Wire__Result result = WIRE__RESULT__INIT;
    result.kind = broken ? WIRE__RESULT__KIND__BROKEN : WIRE__RESULT__KIND__RAN;
    result.exit_code = RESULT_NOT_RUN;
    result.trouble = proto_borrow(trouble);
    return proto_copy(&result);
}

/* Of the other errands whose files are in place, and perhaps of those whose files are arriving. */
static size_t count_others(const struct errand *errand, bool or_arriving)
{
    size_t count = 0;
    size_t cursor = 0;
    for (const struct errand *other; (other = map_next(&errand->job->runner->errands, &cursor));)
        count += other != errand && other->task &&
                 (other->phase != ERRAND_FETCHING || (or_arriving && !other->stage.waiting));
    return count;
}

static void drop_fetch(struct errand *errand)
{
    courier_release(errand->fetch);
    errand->fetch = NULL;
}

static void wait_for_room(struct errand *errand)
{
    drop_fetch(errand);
    errand->phase = ERRAND_FETCHING;
    errand->stage.waiting = true;
}

static void recover(struct errand *errand)
{
    struct stage *stage = &errand->stage;
    /* The members of a group would wait for each other for ever. */
    const bool can_wait = !errand->job->lodging.spec->together && count_others(errand, true);
    if (stage->fault == STAGE_NO_ROOM && can_wait) {
        wait_for_room(errand);
    } else if ((stage->fault == STAGE_NO_ROOM || stage->fault == STAGE_LOST) &&
               ++stage->failed_tries < MAX_TRIES) {
        runner_stage_begin(errand);
    } else {
        const bool broken = stage->fault != STAGE_TASK && stage->fault != STAGE_SOURCE;
        errand->result = runner_unstarted(broken, stage->error->text);
        if (stage->fault == STAGE_SOURCE) /* or it would seem that this host lacks the program */
            errand->result->exit_code = EXIT_FAILURE;
        runner_task_proceed(errand, NULL);
    }
}

static void set(uv_work_t *work)
{
    struct errand *errand = work->data;
    const struct runner_job *job = errand->job;
    const struct template_values values = order_values(&job->lodging, &errand->start);
    stage_set(&errand->stage, &job->lodging, job->runner->parts.store, errand->task, &values);
}

static void on_set(uv_work_t *work, int status)
{
    (void)status;
    struct errand *errand = work->data;
    struct runner *runner = errand->job->runner;
    if (runner->stopped)
        return;
    if (errand->killed)
        errand->result = runner_unstarted(false, "");
    if (errand->result || errand->stage.fault == STAGE_READY)
        runner_task_proceed(errand, NULL);
    else
        recover(errand);
    runner_settle(runner);
}

static bool has_large_file(Wire__File *const *files, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (files[i]->blob && files[i]->blob->size >= EXPORT_LEND_BYTES)
            return true;
    return false;
}

/* Short tasks are staged far ahead of their start, and each would need a large file of its own. */
static bool is_too_early(const struct errand *errand)
{
    const struct lodging *lodging = &errand->job->lodging;
    return errand->start.queued && count_others(errand, false) >= errand->start.slots &&
           (has_large_file(lodging->spec->basefiles, lodging->spec->n_basefiles) ||
            has_large_file(lodging->made_files.files, lodging->made_files.count));
}

static void on_fetched(void *context, struct fetch *fetch, const struct error *error)
{
    struct errand *errand = context;
    struct runner *runner = errand->job->runner;
    if (error) {
        static const enum stage_fault faults[] = {
            [FETCH_SOURCE] = STAGE_SOURCE, [FETCH_LINK] = STAGE_NODE, [FETCH_DISK] = STAGE_NO_ROOM};
        struct error why;
        lodging_explain_fetch(&errand->job->lodging, errand->task, fetch, error, &why);
        stage_fail(&errand->stage, faults[courier_cause(fetch)], &why);
        recover(errand);
        runner_settle(runner);
    } else if (is_too_early(errand)) {
        errand->stage.waiting = true;
    } else {
        errand->phase = ERRAND_SETTING;
        uv_queue_work(runner->parts.loop, &errand->work, set, on_set);
    }
}

void runner_stage_begin(struct errand *errand)
{
    const Wire__Task *task = errand->task;
    struct deque blobs = {0};
    /* The job's files were fetched when it came, and are asked for again only after a miss. */
    if (errand->stage.failed_tries && errand->job->lodging.away)
        blobs_of_job(errand->job->lodging.spec, &blobs);
    blobs_of_task(task, &blobs);
    struct fetch *fetch = courier_fetch_list(errand->job->runner->parts.courier, COORDINATOR_NODE,
                                             &blobs, true, on_fetched, errand);
    drop_fetch(errand);
    errand->fetch = fetch;
    errand->phase = ERRAND_FETCHING;
    errand->stage.waiting = false;
    /* Only the coordinator has a block of a stream, but other tasks may share a file. */
    courier_suggest(fetch, task->origin || task->n_files ? task->origin : COORDINATOR_NODE);
}

void runner_stage_wake(struct runner *runner)
{
    while (!runner->stopped) {
        struct errand *oldest = NULL;
        size_t cursor = 0;
        for (struct errand *errand; (errand = map_next(&runner->errands, &cursor));)
            if (errand->stage.waiting && errand->phase == ERRAND_FETCHING &&
                (!oldest || errand->task->lease < oldest->task->lease))
                oldest = errand;
        if (!oldest)
            return;
        runner_stage_begin(oldest);
    }
}
