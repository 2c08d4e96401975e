#include "workflow/workflow.h"

#include "base/console.h"
#include "base/text.h"
#include "host/clock.h"
#include "wire/result.h"
#include "workflow/freshness.h"
#include "workflow/plan_view.h"
#include "workflow/publication.h"
#include "workflow/task_offer.h"
#include "workflow/task_output.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* What is not saved when the process is killed is hashed again by the next. */
    SAVE_MS = 10000,
    MAX_FAILURE_STATUS = 101,
};

struct stage_progress {
    uint64_t awaited, ran, failed;
    struct deque queued; /* tasks that are ready, beyond the stage's max_running */
};

struct workflow {
    struct pipeline *pipeline;
    const struct workflow_options *options;
    struct graph_hooks hooks;
    struct arena offer_arena;  /* the feeder's own */
    struct task_output output; /* the printer's own */

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t news;
    bool is_started;
    struct task_plan plan;
    struct deque offered; /* by id */
    size_t sent_count;    /* of those, how many the feeder has */
    uint64_t awaited;     /* and how many must run, and have no result */
    uint64_t current, ran, reused, failed;
    struct stage_progress progress[VALIDATE_MAX_STAGES];
    uint64_t saved_ms;
};

static void offer(struct workflow *workflow, struct task *task)
{
    struct task_plan *plan = &workflow->plan;
    struct stage_progress *progress = &workflow->progress[task->stage->place->index];
    task->is_current = freshness_is_current(plan, task);
    const bool is_awaited = !task->is_current && !plan->is_dry;
    if (is_awaited && task->stage->max_running && progress->awaited == task->stage->max_running) {
        deque_push_back(&progress->queued, task);
        return;
    }
    deque_push_back(&workflow->offered, task);
    task->id = workflow->offered.count;
    task->stage->current_count += task->is_current;
    workflow->current += task->is_current;
    workflow->awaited += is_awaited;
    progress->awaited += is_awaited;
    task_graph_move(&plan->graph, task, TASK_OFFERED);
    if (!is_awaited)
        task_graph_move(&plan->graph, task, TASK_DONE);
}

/* Offers whatever can be offered without another result. */
static bool advance(struct workflow *workflow, bool is_stuck, struct error *error)
{
    struct task_plan *plan = &workflow->plan;
    for (bool has_moved = true; has_moved; is_stuck = false) {
        if (!task_plan_extend(plan, is_stuck, error))
            return false;
        has_moved = plan->graph.ready.count;
        for (struct task *task; (task = task_graph_take_ready(&plan->graph));) {
            if (task->seq) {
                offer(workflow, task);
                continue;
            }
            task_graph_move(&plan->graph, task, TASK_OFFERED);
            task_graph_move(&plan->graph, task, TASK_DONE);
            plan->disk_epoch += !task->stage->source->has_outputs;
        }
    }
    return true;
}

static bool is_all_offered(const struct workflow *workflow)
{
    const struct task_plan *plan = &workflow->plan;
    return workflow->offered.count + plan->pipeline->count == plan->graph.tasks.count &&
           task_plan_is_whole(plan);
}

/* Whether tasks wait, though nothing runs that they could wait for. */
static bool is_stuck(const struct workflow *workflow)
{
    return !workflow->awaited && !workflow->failed && !is_all_offered(workflow) &&
           !(workflow->plan.is_dry && workflow->current < workflow->offered.count);
}

static bool advance_fully(struct workflow *workflow, struct error *error)
{
    if (!advance(workflow, false, error))
        return false;
    while (is_stuck(workflow)) {
        const size_t before = workflow->offered.count;
        if (!advance(workflow, true, error))
            return false;
        if (workflow->offered.count == before && is_stuck(workflow))
            return task_plan_check_cycles(&workflow->plan, error) &&
                   fail(error,
                        "%s: the stages form a cycle, since one needs the outputs of another whose "
                        "items it leads to",
                        workflow->pipeline->file.path);
    }
    return true;
}

static bool save(struct workflow *workflow, struct error *error)
{
    workflow->saved_ms = clock_steady_ms();
    return directory_record_save(&workflow->plan.record, error);
}

bool workflow_start(struct workflow *workflow, struct error *error)
{
    struct task_plan *plan = &workflow->plan;
    const bool has_folder =
        !plan->is_dry || (!plan->reads_no_file && access(DIRECTORY_RECORD_FOLDER, F_OK) == 0);
    workflow->is_started = true;
    if (!directory_record_open(&plan->record, has_folder, error) ||
        !task_plan_start(plan, workflow->pipeline, workflow->options->forced, error))
        return false;
    workflow->output.last = &plan->stages[workflow->pipeline->count - 1];
    /* A cycle among the tasks that are known keeps some from being offered. */
    const bool planned = advance(workflow, false, error) &&
                         (is_all_offered(workflow) || task_plan_check_cycles(plan, error)) &&
                         advance_fully(workflow, error);
    /* Also after a mistake, since the hashes may have taken long. */
    if (!save(workflow, planned ? error : &(struct error){0}) || !planned)
        return false;
    return !plan->is_detached || is_all_offered(workflow) ||
           fail(error,
                "%s has tasks that wait for this process, as with after, each or jobs; run it "
                "with `muster job --pool`",
                workflow->pipeline->file.path);
}

static enum feed_status next_task(void *context, struct source_task *item, struct error *error)
{
    struct workflow *workflow = context;
    pthread_mutex_lock(&workflow->lock);
    bool going = workflow->is_started || workflow_start(workflow, error);
    while (going && workflow->sent_count == workflow->offered.count) {
        going = advance_fully(workflow, error);
        if (!going || workflow->sent_count < workflow->offered.count || !workflow->awaited ||
            is_all_offered(workflow))
            break;
        pthread_cond_wait(&workflow->news, &workflow->lock);
    }
    const bool has_more = going && workflow->sent_count < workflow->offered.count;
    arena_clear(&workflow->offer_arena);
    if (has_more)
        going =
            task_offer_write(&workflow->plan, deque_at(&workflow->offered, workflow->sent_count++),
                             &workflow->offer_arena, item, error);
    pthread_mutex_unlock(&workflow->lock);
    return !going ? FEED_FAILED : has_more ? FEED_MORE : FEED_END;
}

/* Under the lock, which it leaves while it copies. */
static bool publish(struct workflow *workflow, struct task *task, struct store *store,
                    const Wire__Result *result, struct error *error)
{
    struct task_plan *plan = &workflow->plan;
    struct publication publication = {task, store, NULL};
    char *printed = task->stage->is_read ? task_plan_printed_path(task) : NULL;
    bool published = publication_plan(&publication, plan, result, error);
    pthread_mutex_unlock(&workflow->lock);
    published = published && publication_draft(&publication, error) &&
                (!printed || task_output_save(store, result->out, printed, error));
    pthread_mutex_lock(&workflow->lock);
    published = published && (!printed || freshness_find_printed(plan, task, error)) &&
                (!task->output_count || publication_commit(&publication, plan, error)) &&
                (clock_steady_ms() - workflow->saved_ms < SAVE_MS || save(workflow, error));
    publication_free(&publication);
    free(printed);
    return published;
}

/* A peer may send results in any order, but a fingerprint needs the inputs. */
static bool check_order(const struct task *task, struct error *error)
{
    for (uint32_t i = 0; i < task->input_count; i++)
        if (task->inputs[i].output && task->inputs[i].output->maker->state != TASK_DONE)
            return fail(error, "a task's result has come before that of its input %s",
                        task->inputs[i].name);
    return true;
}

static bool settle(struct workflow *workflow, struct task *task, struct store *store,
                   const Wire__Result *result, struct error *error)
{
    const bool failed = result_failed(result);
    if (!failed && !(check_order(task, error) && publish(workflow, task, store, result, error)))
        return false;
    struct stage_progress *progress = &workflow->progress[task->stage->place->index];
    const bool is_blocked = result->cause == WIRE__RESULT__CAUSE__BLOCKED;
    const bool is_reused = result->cause == WIRE__RESULT__CAUSE__REUSED;
    if (task->state == TASK_OFFERED) {
        workflow->awaited--;
        progress->awaited--;
        if (progress->queued.count)
            offer(workflow, deque_pop_front(&progress->queued));
    }
    if (task->has_failed_itself) {
        workflow->failed--;
        progress->failed--;
    }
    task->has_failed_itself = failed && !is_blocked;
    workflow->failed += task->has_failed_itself;
    progress->failed += task->has_failed_itself;
    progress->ran += !failed;
    workflow->reused += is_reused;
    workflow->ran += !failed && !is_reused;
    task_graph_move(&workflow->plan.graph, task, failed ? TASK_FAILED : TASK_DONE);
    pthread_cond_signal(&workflow->news);
    return true;
}

static bool take_result(void *context, struct presenter *presenter, const Wire__Piece *piece,
                        struct error *error)
{
    struct workflow *workflow = context;
    const uint64_t id = piece->task->id;
    pthread_mutex_lock(&workflow->lock);
    struct task *task = piece->result && id && id <= workflow->sent_count
                            ? deque_at(&workflow->offered, id - 1)
                            : NULL;
    const bool is_repeat = task && !task->is_current && task->state != TASK_OFFERED;
    const bool taken = task ? task->state == TASK_DONE ||
                                  settle(workflow, task, presenter->store, piece->result, error)
                            : fail(error, "the coordinator has sent a result of no task");
    pthread_mutex_unlock(&workflow->lock);
    return taken &&
           task_output_show(&workflow->output, presenter, task, piece->result, is_repeat, error);
}

struct workflow *workflow_new(struct pipeline *pipeline, const struct workflow_options *options)
{
    struct workflow *workflow = alloc_zeroed(1, sizeof *workflow);
    *workflow = (struct workflow){
        .pipeline = pipeline,
        .options = options,
        .hooks = {workflow, next_task, take_result},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .news = PTHREAD_COND_INITIALIZER,
        .plan = {.is_dry = options->mode == WORKFLOW_DRY || options->mode == WORKFLOW_DRAW,
                 .reads_no_file = options->mode == WORKFLOW_DRAW,
                 .is_detached = options->mode == WORKFLOW_SUBMIT,
                 .is_local = options->is_local,
                 .record.lock_fd = -1}};
    return workflow;
}

const struct graph_hooks *workflow_hooks(const struct workflow *workflow)
{
    return &workflow->hooks;
}

bool workflow_has_nothing_to_do(const struct workflow *workflow)
{
    const uint64_t count = workflow->current;
    if (count < workflow->offered.count || !is_all_offered(workflow))
        return false;
    console_say("nothing to do: %" PRIu64 " task%s up to date", count,
                count == 1 ? " is" : "s are");
    return true;
}

bool workflow_list(struct workflow *workflow, bool as_json, struct buffer *text,
                   struct error *error)
{
    plan_view_list(&workflow->plan, &workflow->offered, as_json, text);
    return directory_record_check(&workflow->plan.record, error);
}

void workflow_draw(struct workflow *workflow, struct buffer *text)
{
    plan_view_draw(&workflow->plan, text);
}

static void say_stage(const struct workflow_stage *stage, const struct stage_progress *progress)
{
    const uint64_t total = stage->tasks.count;
    const uint64_t left = total - stage->current_count - progress->ran - progress->failed;
    if (progress->failed)
        console_say("stage %s: %" PRIu64 " of %" PRIu64 " task%s failed", stage->place->name,
                    progress->failed, total, text_plural(total));
    if (!stage->is_expanded || (left && left == total))
        console_say("stage %s did not start", stage->place->name);
    else if (left)
        console_say("stage %s: %" PRIu64 " of %" PRIu64 " tasks did not start", stage->place->name,
                    left, total);
}

static void say_end(const struct workflow *workflow, int status)
{
    for (size_t i = 0; workflow->failed && i < workflow->pipeline->count; i++)
        say_stage(&workflow->plan.stages[i], &workflow->progress[i]);
    if (workflow->failed)
        console_say("the same command runs what has failed, and goes on from there");
    else if (!status && workflow->sent_count && !workflow->plan.is_detached &&
             isatty(STDERR_FILENO))
        console_say("%" PRIu64 " task%s ran, and %" PRIu64 " did not need to", workflow->ran,
                    text_plural(workflow->ran), workflow->current + workflow->reused);
}

int workflow_finish(struct workflow *workflow, int status)
{
    struct error error;
    const bool shown = task_output_finish(&workflow->output, &error);
    if (workflow->sent_count && !(save(workflow, &error) && shown))
        status = console_fail(&error);
    say_end(workflow, status);
    /* The job also counts the tasks that a failure has blocked. */
    if (workflow->failed && status <= MAX_FAILURE_STATUS &&
        workflow->pipeline->submit.spec->halt->when == WIRE__HALT__WHEN__NEVER)
        status = (int)MIN(workflow->failed, MAX_FAILURE_STATUS);
    directory_record_close(&workflow->plan.record);
    task_plan_free(&workflow->plan);
    for (size_t i = 0; i < COUNT_OF(workflow->progress); i++)
        deque_free(&workflow->progress[i].queued, NULL);
    deque_free(&workflow->offered, NULL);
    arena_free(&workflow->offer_arena);
    free(workflow);
    return status;
}
