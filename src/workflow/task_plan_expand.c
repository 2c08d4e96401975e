/* Gives a stage its tasks, from its items or from other stages, and declares their outputs. */
#include "workflow/task_plan.h"

#include "base/console.h"
#include "base/file.h"
#include "client/output/record.h"
#include "job/manifest.h"
#include "store/blob.h"
#include "store/name.h"
#include "wire/flow.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { STAGE_ORDER_SHIFT = 48 };

bool task_plan_has_wildcard(const char *text, const char *wildcards)
{
    for (; *text; text++) {
        const char *end = *text == '{' ? strchr(text, '}') : NULL;
        if (end)
            text = end;
        else if (strchr(wildcards, *text))
            return true;
    }
    return false;
}

bool task_plan_clean_name(const struct task_plan *plan, const char *typed, struct buffer *name,
                          struct error *error)
{
    if (!typed[0])
        return fail(error, "a file's name is empty");
    if (!file_table_clean(plan->directory, typed, name))
        return fail(error,
                    "%s is outside the job's directory, or has a \"..\"; a symbolic link in the "
                    "directory may lead to it",
                    typed);
    if (!name->size)
        return fail(error, "%s is the job's directory itself; name what is in it", typed);
    if (flow_covers(DIRECTORY_RECORD_FOLDER, name->data))
        return fail(error, "%s is Muster's own", typed);
    return name_check(name->data, error);
}

static struct task *add_task(struct task_plan *plan, struct workflow_stage *stage, struct args args)
{
    struct task *task = task_graph_add(&plan->graph, stage, stage->tasks.count + 1);
    if (args.size)
        task->args = (struct args){arena_copy(&plan->graph.arena, args.data, args.size), args.size};
    deque_push_back(&stage->tasks, task);
    return task;
}

static bool keep_block(struct task_plan *plan, struct task *task, const struct block *block,
                       struct error *error)
{
    struct buffer bytes = {0};
    buffer_add(&bytes, block->head, block->head_size);
    buffer_add(&bytes, block->data, block->data ? block->size : 0);
    const struct blob blob = blob_of_bytes(buffer_text(&bytes), bytes.size);
    char *path = alloc_format(DIRECTORY_RECORD_SCRATCH "/block-%" PRIu32 "-%" PRIu64,
                              task->stage->place->index, task->seq);
    task->block = listing_entry(&plan->graph.arena, path, 0, &blob);
    const bool kept = plan->is_dry || file_create(path, O_TRUNC, 0666, bytes.data, bytes.size) ||
                      fail_errno(error, "cannot write %s", path);
    free(path);
    buffer_free(&bytes);
    return kept;
}

static bool read_items(struct task_plan *plan, struct workflow_stage *stage, struct error *error)
{
    struct source *source = &stage->source->plan.source;
    struct source_task item = {0};
    enum feed_status status;
    while ((status = source_next(source, &item, error)) == FEED_MORE) {
        struct task *task =
            add_task(plan, stage, source->blocks ? (struct args){0} : args_of(&item.args));
        if (source->blocks && !keep_block(plan, task, &item.block, error))
            break;
    }
    console_say_each(&source->warnings);
    buffer_free(&item.args);
    return status == FEED_END || task_plan_blame(plan, stage, error->keys, error);
}

struct joining {
    int fd;
    char last_byte;
};

static bool join_bytes(void *context, const char *bytes, size_t size, struct error *error)
{
    struct joining *joining = context;
    joining->last_byte = bytes[size - 1];
    return file_write_all(joining->fd, bytes, size) ||
           fail_errno(error, "cannot write in " DIRECTORY_RECORD_SCRATCH);
}

static bool join_stage(struct joining *joining, const struct workflow_stage *stage, bool ends_lines,
                       struct error *error)
{
    for (size_t i = 0; i < stage->tasks.count; i++) {
        const Wire__File *printed = ((struct task *)deque_at(&stage->tasks, i))->printed;
        if (!printed)
            continue;
        const struct record_output output = {.path = printed->name, .size = printed->blob->size};
        if (!record_output_walk(&output, join_bytes, joining, error) ||
            (ends_lines && joining->last_byte != '\n' && !join_bytes(joining, "\n", 1, error)))
            return false;
    }
    return true;
}

static bool open_lines(struct task_plan *plan, struct workflow_stage *stage, struct error *error)
{
    const struct options *options = stage->source->options;
    const bool ends_lines = !options->feed.delimiter && !options->blocks.recend;
    /* A dry run may have no folder, but then it has no lines either. */
    char *path = plan_keep(&stage->source->plan,
                           plan->record.lock_fd < 0
                               ? alloc_string("/dev/null")
                               : alloc_format(DIRECTORY_RECORD_SCRATCH "/lines-for-stage-%" PRIu32,
                                              stage->place->index + 1));
    struct joining joining = {open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666), '\n'};
    bool joined = joining.fd >= 0 || fail_errno(error, "cannot create %s", path);
    for (size_t i = 0; joined && i < stage->place->n_after; i++)
        joined = join_stage(&joining, &plan->stages[stage->place->after[i]], ends_lines, error);
    file_close(&joining.fd);
    return joined && pipeline_open_lines(plan->pipeline, stage->place->index, path, error);
}

static bool add_tasks(struct task_plan *plan, struct workflow_stage *stage, struct error *error)
{
    if (stage->source->is_single)
        return add_task(plan, stage, (struct args){0});
    if (stage->place->feed != WIRE__STAGE__FEED__EACH)
        return (stage->place->feed == WIRE__STAGE__FEED__ITEMS || open_lines(plan, stage, error)) &&
               read_items(plan, stage, error);
    const struct deque *parents = &plan->stages[stage->place->parent].tasks;
    for (size_t i = 0; i < parents->count; i++) {
        struct task *parent = deque_at(parents, i), *task = add_task(plan, stage, parent->args);
        task->parent = parent;
        task_graph_order(&plan->graph, parent, task, TASK_UNTIL_DONE);
    }
    return true;
}

static bool refuse_clash(const struct task *task, const char *name,
                         const struct workflow_file *other, struct error *error)
{
    struct buffer maker = {0}, other_maker = {0};
    task_plan_describe(task, &maker);
    task_plan_describe(other->maker, &other_maker);
    if (strcmp(name, other->key.name) == 0)
        error_format(error, "two tasks have the same output: both %s and %s make %s",
                     other_maker.data, maker.data, name);
    else
        error_format(error, "one output lies within another: %s makes %s, and %s makes %s",
                     other_maker.data, other->key.name, maker.data, name);
    buffer_free(&maker);
    buffer_free(&other_maker);
    return false;
}

static bool declare(struct task_plan *plan, struct task *task, const char *typed,
                    struct buffer *name, struct error *error)
{
    if (!task_plan_clean_name(plan, typed, name, error))
        return false;
    if (typed[0] == '/')
        return fail(error,
                    "%s is absolute, but a task makes its outputs in a directory of its own; "
                    "write %s",
                    typed, name->data);
    const uint64_t order =
        (uint64_t)task->stage->place->index << STAGE_ORDER_SHIFT | plan->files.by_start.count;
    struct workflow_file *file = file_table_declare(&plan->files, name->data, task, order);
    if (file->maker != task || strcmp(file->key.name, name->data) != 0)
        return refuse_clash(task, name->data, file, error);
    if (file->is_source)
        return fail(error,
                    "the tasks form a cycle: %s has been read already, by a task that this "
                    "stage waits for",
                    name->data);
    if (file->order == order)
        task->outputs[task->output_count++] = file;
    return true;
}

static bool declare_outputs(struct task_plan *plan, struct task *task, struct buffer *name,
                            struct error *error)
{
    const struct deque *templates = &task->stage->source->plan.job_templates.returns;
    const struct template_values values = task_plan_values(task);
    struct words names = {0};
    for (size_t i = 0; i < templates->count; i++)
        manifest_add_names(deque_at(templates, i), &values, &names);
    task->outputs =
        arena_allocate(&plan->graph.arena, names.count * sizeof(struct workflow_file *));
    bool declared = true;
    for (size_t i = 0; declared && i < names.count; i++)
        declared = declare(plan, task, names.items[i], name, error);
    words_free(&names);
    return declared;
}

static bool check_output_templates(const struct workflow_stage *stage, struct error *error)
{
    for (size_t i = 0; i < stage->spec->n_returns; i++)
        if (task_plan_has_wildcard(stage->spec->returns[i], "*?"))
            return fail(error, "an output cannot be a pattern, as %s is; name its directory",
                        stage->spec->returns[i]);
    return true;
}

/* The job file and the lists are read before any task runs, so a task's version comes too late. */
static bool check_read_early(const struct task_plan *plan, const char *path, struct buffer *name,
                             struct error *error)
{
    return !path || !file_table_clean(plan->directory, path, name) ||
           !file_table_output_of(&plan->files, name->data) ||
           fail(error,
                "%s is read before any task runs, so it cannot be an output; a stage can "
                "print items for one that comes after it",
                path);
}

static bool check_lists(const struct task_plan *plan, struct buffer *name, struct error *error)
{
    bool sound = check_read_early(plan, plan->pipeline->file.path, name, error);
    for (size_t i = 0; i < plan->pipeline->count; i++) {
        const struct feed_options *feed = &plan->pipeline->stages[i].options->feed;
        for (size_t k = 0; sound && k < feed->source_count; k++)
            sound = check_read_early(plan, feed->sources[k].path, name, error);
    }
    return sound;
}

static void order_after(struct task_plan *plan, struct task *task)
{
    const Wire__Stage *place = task->stage->place;
    for (size_t i = 0; i < place->n_after; i++)
        task_graph_order(&plan->graph, plan->stages[place->after[i]].end, task, TASK_UNTIL_DONE);
}

bool task_plan_expand(struct task_plan *plan, struct workflow_stage *stage, struct error *error)
{
    if (!add_tasks(plan, stage, error))
        return false;
    struct buffer name = {0};
    const bool has_outputs = stage->source->has_outputs;
    bool declared = !has_outputs || check_output_templates(stage, error);
    for (size_t i = 0; declared && i < stage->tasks.count; i++) {
        struct task *task = deque_at(&stage->tasks, i);
        declared = !has_outputs || declare_outputs(plan, task, &name, error);
        order_after(plan, task);
        task_graph_order(&plan->graph, task, stage->end, TASK_UNTIL_DONE);
    }
    declared = declared && check_lists(plan, &name, error);
    buffer_free(&name);
    order_after(plan, stage->end);
    task_graph_release(&plan->graph, stage->end);
    stage->is_expanded = true;
    return declared || task_plan_blame(plan, stage, "outputs", error);
}
