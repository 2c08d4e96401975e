#include "workflow/task_plan.h"

#include "base/hash.h"
#include "base/text.h"
#include "host/machine.h"
#include "wire/proto.h"
#include "workflow/file_scan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

enum { SHOWN_ITEMS_BYTES = 80, SHOWN_CYCLE_TASKS = 6 };

bool task_plan_blame(const struct task_plan *plan, const struct workflow_stage *stage,
                     const char *key, struct error *error)
{
    error->keys = key;
    return pipeline_blame(plan->pipeline, stage->place->index, error);
}

void task_plan_describe(const struct task *task, struct buffer *text)
{
    text_add_printable(text, task->stage->place->name, SIZE_MAX);
    if (!task->args.size) {
        if (task->seq && task->stage->tasks.count > 1)
            buffer_format(text, " (task %" PRIu64 ")", task->seq);
        return;
    }
    struct buffer items = {0};
    args_join(task->args, &items);
    buffer_add_text(text, " (");
    text_add_printable(text, buffer_text(&items), SHOWN_ITEMS_BYTES);
    buffer_add_byte(text, ')');
    buffer_free(&items);
}

struct template_values task_plan_values(const struct task *task)
{
    return (struct template_values){.args = task->args,
                                    .seq = task->seq,
                                    .total = task->stage->tasks.count,
                                    .slot = 1,
                                    .slots = 1};
}

bool task_plan_is_private(const struct task_plan *plan, const struct task *task)
{
    return task->output_count || (task->input_count && !plan->is_local);
}

bool task_plan_is_known(const struct task_plan *plan, const struct task *task)
{
    if (task->state != TASK_DONE || !plan->is_dry)
        return task->state == TASK_DONE;
    return task->seq ? task->is_current : task->stage->current_count == task->stage->tasks.count;
}

/* Unlike a hard link, it goes on to the output's next version. */
static bool leads_to(const char *name, const char *output)
{
    struct stat status;
    char *one = realpath(name, NULL), *other = realpath(output, NULL);
    const bool leads = one && other && strcmp(one, other) == 0 && lstat(output, &status) == 0 &&
                       !S_ISLNK(status.st_mode);
    free(one);
    free(other);
    return leads;
}

/* A source that is an output under another name would be read before its task has run. */
static bool check_alias(void *context, const char *name, const struct file_status *status,
                        struct error *error)
{
    struct task_plan *plan = context;
    const uint64_t key = hash_mix(status->device) ^ status->version.inode;
    const bool is_output = file_table_output_of(&plan->files, name);
    map_put(&plan->inodes[is_output], key, proto_borrow(name));
    const char *other = map_get(&plan->inodes[!is_output], key);
    const char *source = is_output ? other : name, *output = is_output ? name : other;
    return !other || strcmp(name, other) == 0 || !leads_to(source, output) ||
           fail(error, "%s leads to the output %s by a symbolic link; name the output itself",
                source, output);
}

bool task_plan_scan_some(struct task_plan *plan, const char *name,
                         bool (*skips)(void *plan, const char *name), struct listing *listing,
                         struct error *error)
{
    const struct file_scan scan = {&plan->record, &plan->graph.arena, skips, check_alias,
                                   plan,          plan->reads_no_file};
    return file_scan_list(&scan, name, listing, error);
}

bool task_plan_scan(struct task_plan *plan, const char *name, struct listing *listing,
                    struct error *error)
{
    return task_plan_scan_some(plan, name, NULL, listing, error);
}

char *task_plan_printed_path(const struct task *task)
{
    if (!task->output_count)
        return alloc_format(DIRECTORY_RECORD_SCRATCH "/printed-%" PRIu32 "-%" PRIu64,
                            task->stage->place->index, task->seq);
    const char *name = task->outputs[0]->key.name;
    const XXH128_hash_t hash = XXH3_128bits(name, strlen(name));
    return alloc_format(DIRECTORY_RECORD_FOLDER "/printed/%016" PRIx64 "%016" PRIx64, hash.high64,
                        hash.low64);
}

static bool takes_lines(const struct workflow_stage *stage)
{
    return stage->place->feed == WIRE__STAGE__FEED__LINES && !stage->source->is_single;
}

static bool check_templates(const struct task_plan *plan, const struct workflow_stage *stage,
                            struct error *error)
{
    const struct job_templates *templates = &stage->source->plan.job_templates;
    const struct deque *lists[] = {&templates->transfers, &templates->returns};
    for (size_t k = 0; k < COUNT_OF(lists); k++) {
        for (size_t i = 0; i < lists[k]->count; i++) {
            if (!plan->pipeline->is_workflow ||
                !(template_uses(deque_at(lists[k], i)) & (TEMPLATE_SLOT | TEMPLATE_FILES)))
                continue;
            error_format(error, "a file's name cannot have {%%}, {inputs} or {outputs}");
            return task_plan_blame(plan, stage, k ? "outputs" : "inputs", error);
        }
    }
    if (plan->is_dry || !(template_uses(templates->command) & TEMPLATE_SLOT))
        return true;
    error_format(error, "in %s, write $PARALLEL_JOBSLOT for the slot",
                 pipeline_kind(plan->pipeline));
    return task_plan_blame(plan, stage, "run", error);
}

static bool start_stage(struct task_plan *plan, size_t index, struct error *error)
{
    struct workflow_stage *stage = &plan->stages[index];
    const struct options *options = plan->pipeline->stages[index].options;
    stage->source = &plan->pipeline->stages[index];
    stage->spec = &options->job;
    stage->place = options->job.stage;
    stage->end = task_graph_add(&plan->graph, stage, 0);
    for (size_t i = 0; i < stage->place->n_after; i++) {
        stage->follows[stage->place->after[i]] = true;
        plan->stages[stage->place->after[i]].is_read |= takes_lines(stage);
    }
    if (stage->place->feed == WIRE__STAGE__FEED__EACH)
        stage->follows[stage->place->parent] = plan->stages[stage->place->parent].is_read = true;
    for (size_t i = 0; i < options->variables.count; i++)
        if (!plan_add_variables(&stage->variables, options->variables.items[i], error))
            return task_plan_blame(plan, stage, "env", error);
    if (stage->source->has_jobs &&
        !options_slots(options->jobs, machine_cpus(), &stage->max_running, error))
        return task_plan_blame(plan, stage, "jobs j", error);
    return check_templates(plan, stage, error);
}

static bool force(struct task_plan *plan, const char *name, struct error *error)
{
    for (size_t i = 0; i < plan->pipeline->count; i++)
        if (strcmp(plan->stages[i].place->name, name) == 0)
            return plan->stages[i].is_forced = true;
    return fail(error, "--force: %s has no stage named '%s'", plan->pipeline->file.path, name);
}

bool task_plan_start(struct task_plan *plan, struct pipeline *pipeline, const struct words *forced,
                     struct error *error)
{
    const char *name = basename(pipeline->file.path);
    const size_t count = pipeline->count;
    plan->pipeline = pipeline;
    plan->directory = pipeline->submit.spec->directory;
    plan->job_hash = XXH3_64bits(name, strlen(name));
    plan->disk_epoch = 1;
    plan->stages = alloc_zeroed(count, sizeof *plan->stages);
    for (size_t i = 0; i < count; i++)
        if (!start_stage(plan, i, error))
            return false;
    for (size_t via = 0; via < count; via++)
        for (struct workflow_stage *stage = plan->stages; stage < plan->stages + count; stage++)
            for (size_t i = 0; stage->follows[via] && i < count; i++)
                stage->follows[i] |= plan->stages[via].follows[i];
    for (size_t i = 0; i < forced->count; i++)
        if (!force(plan, forced->items[i], error))
            return false;
    return true;
}

static bool can_expand(const struct task_plan *plan, const struct workflow_stage *stage)
{
    if (stage->place->feed == WIRE__STAGE__FEED__EACH)
        return plan->stages[stage->place->parent].is_expanded;
    for (size_t i = 0; takes_lines(stage) && i < stage->place->n_after; i++)
        if (!task_plan_is_known(plan, plan->stages[stage->place->after[i]].end))
            return false;
    return true;
}

/* A stage without outputs may write any file, so none is looked at before it has ended. */
static bool can_link(const struct task_plan *plan, const struct workflow_stage *stage)
{
    for (size_t i = 0; stage->spec->syntax->has_files && i < plan->pipeline->count; i++)
        if (stage->follows[i] && !plan->stages[i].source->has_outputs &&
            !task_plan_is_known(plan, plan->stages[i].end))
            return false;
    return true;
}

bool task_plan_extend(struct task_plan *plan, bool is_stuck, struct error *error)
{
    struct workflow_stage *const last = plan->stages + plan->pipeline->count - 1;
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (struct workflow_stage *stage = plan->stages; stage <= last; stage++) {
            if (stage->is_expanded || !can_expand(plan, stage))
                continue;
            if (!task_plan_expand(plan, stage, error))
                return false;
            has_grown = true;
        }
    }
    for (struct workflow_stage *stage = plan->stages; stage <= last; stage++) {
        if (stage->linked_count == stage->tasks.count || !can_link(plan, stage))
            continue;
        for (; stage->linked_count < stage->tasks.count; stage->linked_count++) {
            const enum task_plan_linking status =
                task_plan_link(plan, deque_at(&stage->tasks, stage->linked_count), is_stuck, error);
            if (status == TASK_PLAN_FAILED)
                return false;
            if (status == TASK_PLAN_LATER)
                break;
        }
        if (plan->graph.ready.count)
            is_stuck = false;
    }
    return true;
}

bool task_plan_is_whole(const struct task_plan *plan)
{
    for (size_t i = 0; i < plan->pipeline->count; i++)
        if (!plan->stages[i].is_expanded ||
            plan->stages[i].linked_count < plan->stages[i].tasks.count)
            return false;
    return true;
}

/* NULL if it waits for the other task only because of after or each. */
static const char *find_link(const struct task *task, const struct task *maker)
{
    for (uint32_t i = 0; i < task->input_count; i++)
        if (task->inputs[i].output && task->inputs[i].output->maker == maker)
            return task->inputs[i].name;
    return NULL;
}

bool task_plan_check_cycles(struct task_plan *plan, struct error *error)
{
    struct deque cycle = {0};
    struct buffer text = {0};
    const struct task *blamed = NULL;
    const bool found = task_graph_find_cycle(&plan->graph, &cycle);
    for (size_t i = 0, shown = 0; found && i < cycle.count; i++) {
        const struct task *task = deque_at(&cycle, i);
        const struct task *next = deque_at(&cycle, (i + 1) % cycle.count);
        const char *name = find_link(task, next);
        blamed = blamed || !name ? blamed : task;
        if (!task->seq || shown++ >= SHOWN_CYCLE_TASKS)
            continue;
        buffer_add_text(&text, text.size ? "; " : "");
        task_plan_describe(task, &text);
        buffer_format(&text, name ? " needs %s from " : " comes after %s", name ? name : "");
        task_plan_describe(next, &text);
    }
    if (found) {
        error_format(error, "the tasks form a cycle: %s", buffer_text(&text));
        blamed = blamed ? blamed : deque_at(&cycle, 0);
        task_plan_blame(plan, blamed->stage, "inputs run", error);
    }
    buffer_free(&text);
    deque_free(&cycle, NULL);
    return !found;
}

void task_plan_free(struct task_plan *plan)
{
    for (size_t i = 0; plan->stages && i < plan->pipeline->count; i++) {
        words_free(&plan->stages[i].variables);
        deque_free(&plan->stages[i].tasks, NULL);
    }
    free(plan->stages);
    map_free(&plan->inodes[0], NULL);
    map_free(&plan->inodes[1], NULL);
    file_table_free(&plan->files);
    task_graph_free(&plan->graph);
}
