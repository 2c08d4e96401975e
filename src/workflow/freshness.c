#include "workflow/freshness.h"

#include "input/template/quote.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static uint64_t short_command(const struct task *task)
{
    return XXH3_64bits(task->command_hash, sizeof task->command_hash);
}

/* Never 0. */
static uint64_t short_file(const Wire__File *file)
{
    return (file ? XXH3_64bits(file->blob->hash.data, file->blob->hash.len) : 0) | 1;
}

const Wire__File *freshness_standard_input(const struct task *task)
{
    return task->parent ? task->parent->printed : task->block;
}

struct recipe freshness_recipe(const struct task *task)
{
    struct recipe recipe = {0};
    const Wire__File *input = freshness_standard_input(task);
    memcpy(recipe.command, task->command_hash, sizeof recipe.command);
    if (input)
        memcpy(recipe.input, input->blob->hash.data, sizeof recipe.input);
    return recipe;
}

struct listing freshness_listing(const struct task_input *input)
{
    return input->output ? listing_part(input->output->listing, input->name) : input->listing;
}

static struct fingerprint fingerprint_of_task(const struct task *task)
{
    const struct workflow_stage *stage = task->stage;
    struct buffer files = {0}, outputs = {0};
    for (uint32_t i = 0; i < task->input_count; i++) {
        const struct listing listing = freshness_listing(&task->inputs[i]);
        buffer_add(&files, listing.files, listing.count * sizeof(Wire__File *));
    }
    for (uint32_t i = 0; i < task->output_count; i++)
        buffer_add(&outputs, &task->outputs[i]->key.name, sizeof(char *));
    struct recipe recipe = freshness_recipe(task);
    const Wire__Flow flow = {PROTOBUF_C_MESSAGE_INIT(&wire__flow__descriptor),
                             .outputs = (char **)outputs.data,
                             .n_outputs = task->output_count,
                             .variables = stage->variables.items,
                             .n_variables = stage->variables.count,
                             .recipe = {sizeof recipe, (uint8_t *)&recipe}};
    Wire__TaskSpec spec = WIRE__TASK_SPEC__INIT;
    spec.flow = proto_borrow(&flow);
    Wire__Task whole = WIRE__TASK__INIT;
    whole.spec = &spec;
    whole.files = (Wire__File **)files.data;
    whole.n_files = files.size / sizeof(Wire__File *);
    const struct fingerprint fingerprint = fingerprint_of(stage->spec, &whole);
    buffer_free(&files);
    buffer_free(&outputs);
    return fingerprint;
}

bool freshness_find_printed(struct task_plan *plan, struct task *task, struct error *error)
{
    char *path = task_plan_printed_path(task);
    struct listing listing;
    const bool listed = task_plan_scan(plan, path, &listing, error);
    task->printed = listing.count && listing.files[0]->blob ? listing.files[0] : NULL;
    free(path);
    return listed;
}

static bool refuse_edit(const struct task *task, const char *name, struct error *error)
{
    struct buffer stage = {0};
    quote_word(&stage, task->stage->place->name);
    error_format(error,
                 "%s has been edited since its task made it; move it away or remove it, or give "
                 "--force %s to have it replaced",
                 name, stage.data);
    buffer_free(&stage);
    return false;
}

static void set_cause(struct task *task, enum task_cause cause, const char *name)
{
    if (task->cause != TASK_IF_CHANGED)
        return;
    task->cause = cause;
    task->cause_name = name;
}

static bool examine_output(struct task_plan *plan, struct task *task, struct workflow_file *output,
                           struct error *error)
{
    const char *name = output->key.name;
    if (!task_plan_scan(plan, name, &output->listing, error))
        return false;
    const struct made_output *made = directory_record_find(&plan->record, name);
    const enum listing_match match =
        made ? listing_match(output->listing, made->marks, made->marks_size) : LISTING_OTHER;
    if (!output->listing.count || match == LISTING_PART) {
        set_cause(task, TASK_OUTPUT_MISSING, name);
    } else if (match == LISTING_WHOLE) {
        if (!plan->is_dry && (!made->is_synced || made->job != plan->job_hash))
            directory_record_confirm(&plan->record, output->listing, plan->job_hash);
        if (made->command != short_command(task))
            set_cause(task, TASK_COMMAND_CHANGED, NULL);
        if (task->stage->is_read && made->printed != short_file(task->printed))
            set_cause(task, TASK_OUTPUT_MISSING, "what it printed");
    } else if (made && made->is_synced) {
        return task->stage->is_forced || refuse_edit(task, name, error);
    } else {
        /* A crash may have come between the record and the file, so neither is trusted. */
        if (made)
            directory_record_forget(&plan->record, name);
        set_cause(task, TASK_OUTPUT_UNKNOWN, name);
    }
    return true;
}

bool freshness_examine(struct task_plan *plan, struct task *task, struct error *error)
{
    task->cause = !task->output_count      ? TASK_ALWAYS
                  : task->stage->is_forced ? TASK_FORCED
                                           : TASK_IF_CHANGED;
    bool examined =
        !task->output_count || !task->stage->is_read || freshness_find_printed(plan, task, error);
    for (uint32_t i = 0; examined && i < task->output_count; i++)
        examined = examine_output(plan, task, task->outputs[i], error);
    return examined;
}

static bool is_known(const struct task_plan *plan, const struct task_input *input)
{
    return !input->output || task_plan_is_known(plan, input->output->maker);
}

bool freshness_is_current(const struct task_plan *plan, const struct task *task)
{
    if (task->cause != TASK_IF_CHANGED || (task->parent && !task_plan_is_known(plan, task->parent)))
        return false;
    for (uint32_t i = 0; i < task->input_count; i++)
        if (!is_known(plan, &task->inputs[i]))
            return false;
    const struct fingerprint fingerprint = fingerprint_of_task(task);
    for (uint32_t i = 0; i < task->output_count; i++) {
        const struct made_output *made =
            directory_record_find(&plan->record, task->outputs[i]->key.name);
        if (memcmp(&made->fingerprint, &fingerprint, sizeof fingerprint) != 0)
            return false;
    }
    return true;
}

/* What is stored of a task's inputs begins with these, and goes on with a hash of each file. */
struct settings_hashes {
    uint64_t variables;
    uint64_t standard_input;
};

static struct settings_hashes hash_settings(const struct task *task)
{
    struct settings_hashes hashes = {0, short_file(freshness_standard_input(task))};
    const struct words *variables = &task->stage->variables;
    for (size_t i = 0; i < variables->count; i++)
        hashes.variables = XXH3_64bits_withSeed(variables->items[i], strlen(variables->items[i]),
                                                hashes.variables);
    return hashes;
}

void freshness_record(struct task_plan *plan, const struct task *task)
{
    struct buffer hashes = {0}, marks = {0};
    const struct settings_hashes settings = hash_settings(task);
    buffer_add(&hashes, &settings, sizeof settings);
    for (uint32_t i = 0; i < task->input_count; i++) {
        const uint64_t hash = listing_hash(freshness_listing(&task->inputs[i]));
        buffer_add(&hashes, &hash, sizeof hash);
    }
    struct made_output made = {.fingerprint = fingerprint_of_task(task),
                               .job = plan->job_hash,
                               .command = short_command(task),
                               .printed = task->stage->is_read ? short_file(task->printed) : 0};
    for (uint32_t i = 0; i < task->output_count; i++) {
        listing_add_marks(task->outputs[i]->listing, &marks);
        made.key.name = task->outputs[i]->key.name;
        made.marks = marks.data;
        made.marks_size = marks.size;
        directory_record_put(&plan->record, &made, &hashes);
        buffer_clear(&marks);
        buffer_clear(&hashes);
    }
    buffer_free(&marks);
    buffer_free(&hashes);
}

/* The first input that is known, and that the task's last run did not have; or NULL. */
static const char *find_changed(const struct task_plan *plan, const struct task *task,
                                const char *hashes, size_t count)
{
    struct map before = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t hash;
        memcpy(&hash, hashes + i * sizeof hash, sizeof hash);
        map_put(&before, hash, &before);
    }
    const char *changed = NULL;
    for (const struct task_input *input = task->inputs;
         !changed && input < task->inputs + task->input_count; input++)
        if (is_known(plan, input) && !map_get(&before, listing_hash(freshness_listing(input))))
            changed = input->name;
    map_free(&before, NULL);
    return changed;
}

static bool explain_change(const struct task_plan *plan, const struct task *task,
                           const struct buffer *hashes, struct buffer *reason)
{
    struct settings_hashes before;
    if (hashes->size < sizeof before) {
        buffer_add_text(reason, "its outputs have changed places");
        return true;
    }
    memcpy(&before, hashes->data, sizeof before);
    const struct settings_hashes now = hash_settings(task);
    const size_t count = (hashes->size - sizeof before) / sizeof(uint64_t);
    const char *changed = find_changed(plan, task, hashes->data + sizeof before, count);
    const char *unknown =
        task->parent && !task_plan_is_known(plan, task->parent) ? "its standard input" : NULL;
    if (!changed && !unknown && before.standard_input != now.standard_input)
        changed = "its standard input";
    if (!changed && before.variables != now.variables)
        changed = "a variable of env";
    if (!changed && count != task->input_count)
        changed = "the list of its inputs";
    for (uint32_t i = 0; !unknown && i < task->input_count; i++)
        unknown = is_known(plan, &task->inputs[i]) ? NULL : task->inputs[i].name;
    if (changed || !unknown)
        buffer_format(reason, "%s has changed",
                      changed ? changed : "its list of outputs, its setup or its source");
    else
        buffer_format(reason, "if %s changes", unknown);
    return changed || !unknown;
}

bool freshness_explain(struct task_plan *plan, const struct task *task, struct buffer *reason)
{
    static const char *const causes[] = {
        [TASK_ALWAYS] = "it has no outputs, so it always runs",
        [TASK_FORCED] = "it is forced",
        [TASK_OUTPUT_MISSING] = " is missing",
        [TASK_OUTPUT_UNKNOWN] = " was not made by a task",
        [TASK_COMMAND_CHANGED] = "its command has changed",
    };
    if (task->cause != TASK_IF_CHANGED) {
        buffer_format(reason, "%s%s", task->cause_name ? task->cause_name : "",
                      causes[task->cause]);
        return true;
    }
    struct buffer hashes = {0};
    directory_record_read_input_hashes(&plan->record, task->outputs[0]->key.name, &hashes);
    const bool is_certain = explain_change(plan, task, &hashes, reason);
    buffer_free(&hashes);
    return is_certain;
}
