/* Finds a task's inputs, both those that it declares and those that its command names, and so its
 * predecessors. A declared output always comes before a file on the disk. */
#include "workflow/task_plan.h"

#include "base/console.h"
#include "base/text.h"
#include "input/template/quote.h"
#include "job/manifest.h"
#include "store/blob.h"
#include "store/name.h"
#include "workflow/command_words.h"
#include "workflow/freshness.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define WILDCARDS "*?["
#define PATTERN_SIGNS WILDCARDS "]\\"

/* Each step returns false to end the attempt: with an error, unless is_later is set. */
struct linking {
    struct task_plan *plan;
    struct task *task;
    uint64_t mark;        /* as the reader of its inputs */
    struct buffer inputs; /* of struct task_input */
    struct buffer names;  /* for {inputs}, as args */
    struct buffer name;   /* the clean form of what is being looked up */
    bool reads_in_place;  /* it names a declared output by an absolute path */
    bool is_stuck;
    bool is_later;
    struct error *error;
};

static bool template_may_make(const char *template, const char *name, bool is_pattern)
{
    while (text_begins(template, "./"))
        template += 2;
    const size_t size = strlen(name), start = strcspn(template, "{");
    const size_t plain = is_pattern ? strcspn(name, PATTERN_SIGNS) : size;
    if (strncmp(template, name, MIN(start, plain)) != 0)
        return false;
    if (plain < start) /* it may be a directory above */
        return is_pattern || template[size] == '/' || !template[size];
    if (start && !template[start] && !is_pattern)
        return !name[start] || name[start] == '/' || template[start - 1] == '/';
    const char *brace = strrchr(template, '}'), *end = brace ? brace + 1 : "";
    return is_pattern || strchr(end, '/') || strstr(name, end);
}

bool task_plan_may_make(const struct workflow_stage *stage, const char *name, bool is_pattern)
{
    for (size_t i = 0; stage->source->has_outputs && i < stage->spec->n_returns; i++)
        if (template_may_make(stage->spec->returns[i], name, is_pattern))
            return true;
    return false;
}

static bool postpone(struct linking *linking)
{
    linking->is_later = true;
    return false;
}

/* False while a stage whose tasks are not yet known may make it. */
static bool await_makers(struct linking *linking, const char *name, bool is_pattern)
{
    const struct task_plan *plan = linking->plan;
    const uint32_t own = linking->task->stage->place->index;
    for (size_t i = 0; !linking->is_stuck && i < plan->pipeline->count; i++) {
        const struct workflow_stage *stage = &plan->stages[i];
        if (!stage->is_expanded && !stage->follows[own] &&
            task_plan_may_make(stage, name, is_pattern))
            return postpone(linking);
    }
    return true;
}

/* Whether a stage would give its outputs such names. */
static bool fits_a_stage(const struct task_plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->pipeline->count; i++)
        if (task_plan_may_make(&plan->stages[i], name, false))
            return true;
    return false;
}

/* Whether a stage without outputs may have written a file that a later one reads. */
static bool has_undeclared_writer(const struct task_plan *plan)
{
    const size_t count = plan->pipeline->count;
    for (size_t first = 0; first < count; first++)
        for (size_t i = 0; !plan->stages[first].source->has_outputs && i < count; i++)
            if (plan->stages[i].follows[first] && plan->stages[i].spec->syntax->has_files)
                return true;
    return false;
}

/* For a name that no task declares: whether it is still what this job file once made, at that
 * name or in a directory above it. Another job file's outputs are sources. */
static bool is_left_over(struct task_plan *plan, const char *name)
{
    char *above = alloc_string(name);
    const struct made_output *made;
    for (char *slash;
         !(made = directory_record_find(&plan->record, above)) && (slash = strrchr(above, '/'));)
        *slash = '\0';
    free(above);
    if (!made || made->job != plan->job_hash)
        return false;
    struct listing listing;
    struct error unreadable; /* whoever takes it as an input says so */
    return (!has_undeclared_writer(plan) || fits_a_stage(plan, name)) &&
           task_plan_scan(plan, name, &listing, &unreadable) &&
           listing_match(listing, made->marks, made->marks_size) != LISTING_OTHER;
}

/* Whether the name, or a directory above it, is an input already. */
static bool is_covered(const struct linking *linking, const char *name)
{
    for (size_t size = strcspn(name, "/");; size += 1 + strcspn(name + size + 1, "/")) {
        const struct workflow_file *file = name_table_find(&linking->plan->files.names, name, size);
        if (file && file->reader == linking->mark)
            return true;
        if (!name[size])
            return false;
    }
}

static void add_input(struct linking *linking, struct workflow_file *file,
                      const struct workflow_file *output)
{
    if (file->reader == linking->mark)
        return;
    file->reader = linking->mark;
    const struct task_input input = {file->key.name, output,
                                     output ? (struct listing){0} : file->listing};
    buffer_add(&linking->inputs, &input, sizeof input);
}

static bool is_no_source(void *context, const char *name)
{
    struct task_plan *plan = context;
    const struct workflow_file *file = file_table_find(&plan->files, name);
    return (file && (file->maker || file->is_above)) || is_left_over(plan, name);
}

/* Directories that once had outputs stay behind, so only files count. Theirs are made with them. */
static void drop_directories(struct listing *listing)
{
    size_t count = 0;
    /* The first entry is the name itself, which may still be a file of an earlier run. */
    for (size_t i = 1; i < listing->count; i++)
        if (listing->files[i]->blob)
            listing->files[count++] = listing->files[i];
    listing->count = count;
}

/* Of a directory, it lists only what tasks do not make, and have not made. */
static bool scan(struct linking *linking, struct workflow_file *file)
{
    struct task_plan *plan = linking->plan;
    if (file->scanned == plan->disk_epoch && !file->is_no_file)
        return true;
    if (!task_plan_scan_some(plan, file->key.name, is_no_source, &file->listing, linking->error))
        return false;
    if (file->is_above)
        drop_directories(&file->listing);
    file->scanned = plan->disk_epoch;
    file->is_no_file = false;
    return true;
}

/* Whether a directory exists yet must not change a fingerprint, so one that has no source of its
 * own is known only by the outputs below it. */
static bool add_sources_in(struct linking *linking, struct workflow_file *directory)
{
    if (!scan(linking, directory))
        return false;
    if (directory->listing.count)
        add_input(linking, directory, NULL);
    directory->reader = linking->mark;
    return true;
}

static bool add_directory_above(struct linking *linking, struct workflow_file *directory)
{
    struct file_table *files = &linking->plan->files;
    struct deque below = {0};
    file_table_list_below(files, directory->key.name, &below);
    bool added = add_sources_in(linking, directory);
    for (struct workflow_file *file; added && (file = deque_pop_front(&below));) {
        if (!file->maker)
            added = add_sources_in(linking, file);
        else if (file->maker != linking->task)
            add_input(linking, file, file);
    }
    deque_free(&below, NULL);
    return added;
}

static bool add_name(struct linking *linking, const char *name)
{
    struct task_plan *plan = linking->plan;
    struct workflow_file *file = file_table_enter(&plan->files, name);
    const struct workflow_file *output = file_table_output_of(&plan->files, name);
    if (output) {
        add_input(linking, file, output);
        return true;
    }
    if (!await_makers(linking, name, false))
        return false;
    if (file->is_above)
        return add_directory_above(linking, file);
    if (!scan(linking, file))
        return false;
    if (!file->listing.count)
        return fail(linking->error, "the input %s does not exist, and no task makes it", name);
    if (is_left_over(plan, name))
        return fail(
            linking->error,
            "no task makes the input %s; the file of that name is left from an earlier run, "
            "and needs another name to serve as a source",
            name);
    add_input(linking, file, NULL);
    return true;
}

/* So that no program takes a name for an option. */
static void show_name(struct buffer *names, const char *name)
{
    char *safe = name[0] == '-' ? name_join(".", name) : NULL;
    args_add(names, safe ? safe : name, strlen(safe ? safe : name), true);
    free(safe);
}

static bool add_shown(struct linking *linking, const char *name)
{
    show_name(&linking->names, name);
    return add_name(linking, name);
}

static void match_outputs(struct linking *linking, const char *pattern, struct deque *matches,
                          struct deque *near)
{
    struct deque all = {0};
    file_table_match(&linking->plan->files, pattern, &all, near);
    for (struct workflow_file *file; (file = deque_pop_front(&all));)
        if (file->maker != linking->task)
            deque_push_back(matches, file);
    deque_free(&all, NULL);
}

/* Whether both are the same output of two tasks of one stage. */
static bool are_alike(const struct workflow_file *one, const struct workflow_file *other)
{
    const struct task *first = one->maker, *second = other->maker;
    for (uint32_t i = 0; first && first->stage == second->stage && i < first->output_count; i++)
        if (first->outputs[i] == one)
            return i < second->output_count && second->outputs[i] == other;
    return false;
}

/* An item such as WT/KO, or an empty one, would drop out of a merge unnoticed. */
static void warn_of_near(struct linking *linking, const char *pattern,
                         const struct workflow_file *match, const struct deque *near)
{
    struct workflow_stage *stage = linking->task->stage;
    for (size_t i = 0; !stage->has_warned && i < near->count; i++) {
        const struct workflow_file *file = deque_at(near, i);
        stage->has_warned = are_alike(match, file);
        if (stage->has_warned)
            console_say("stage %s: the pattern %s leaves out %s, since * matches no slash and no "
                        "leading dot",
                        stage->place->name, pattern, file->key.name);
    }
}

/* What is in a directory that a task makes is known once that task is done. */
static bool match_within(struct linking *linking, const struct workflow_file *output,
                         const char *pattern, struct words *names)
{
    if (!task_plan_is_known(linking->plan, output->maker))
        return linking->is_stuck || postpone(linking);
    for (size_t i = 0; i < output->listing.count; i++)
        if (fnmatch(pattern, output->listing.files[i]->name, FNM_PATHNAME | FNM_PERIOD) == 0)
            words_add(names, output->listing.files[i]->name);
    return true;
}

static bool match_declared(struct linking *linking, const char *pattern, struct words *names)
{
    struct deque matches = {0}, near = {0};
    match_outputs(linking, pattern, &matches, &near);
    if (matches.count)
        warn_of_near(linking, pattern, deque_at(&matches, 0), &near);
    deque_free(&near, NULL);
    for (const struct workflow_file *file; (file = deque_pop_front(&matches));)
        words_add(names, file->key.name);
    for (const char *slash = pattern; !names->count && (slash = strchr(slash, '/')); slash++) {
        char *above = alloc_bytes(pattern, (size_t)(slash - pattern));
        match_outputs(linking, above, &matches, NULL);
        free(above);
    }
    bool matched = true;
    for (const struct workflow_file *file; matched && (file = deque_pop_front(&matches));)
        matched = !file->maker || match_within(linking, file, pattern, names);
    deque_free(&matches, NULL);
    return matched;
}

static void match_disk(struct task_plan *plan, const char *pattern, struct words *names)
{
    glob_t found = {0};
    const int code = glob(pattern, 0, NULL, &found);
    if (code == GLOB_NOSPACE)
        alloc_failed();
    for (size_t i = 0; !code && i < found.gl_pathc; i++) {
        const char *name = found.gl_pathv[i];
        const char *leaf = basename(name);
        if (strcmp(leaf, ".") != 0 && strcmp(leaf, "..") != 0 &&
            strcmp(leaf, DIRECTORY_RECORD_FOLDER) != 0 &&
            !file_table_output_of(&plan->files, name) && !is_left_over(plan, name))
            words_add(names, name);
    }
    globfree(&found);
}

static bool add_pattern(struct linking *linking, const char *pattern)
{
    struct words names = {0};
    bool added = await_makers(linking, pattern, true) && match_declared(linking, pattern, &names);
    if (added && !names.count)
        match_disk(linking->plan, pattern, &names);
    if (added && !names.count)
        added = fail(linking->error, "the pattern %s matches no output and no file", pattern);
    for (size_t i = 0; added && i < names.count; i++)
        added = add_shown(linking, names.items[i]);
    words_free(&names);
    return added;
}

/* So that an item such as a[1] stays a name within a pattern. */
static void escape_values(struct args args, struct buffer *escaped)
{
    struct buffer text = {0};
    for (struct args record; args_next_record(&args, &record);) {
        bool is_first = true;
        for (const char *value; (value = args_next_value(&record)); is_first = false) {
            buffer_clear(&text);
            quote_escape(&text, value, PATTERN_SIGNS);
            args_add(escaped, buffer_text(&text), text.size, is_first);
        }
    }
    buffer_free(&text);
}

static bool clean(struct linking *linking, const char *typed)
{
    if (!task_plan_clean_name(linking->plan, typed, &linking->name, linking->error))
        return false;
    linking->reads_in_place |= typed[0] == '/';
    return true;
}

static bool add_declared(struct linking *linking, size_t index)
{
    const struct workflow_stage *stage = linking->task->stage;
    const char *text = stage->spec->transfers[index];
    const bool is_pattern = task_plan_has_wildcard(text, WILDCARDS);
    if (is_pattern && strstr(text, "**"))
        return fail(linking->error, "a pattern cannot have **, as %s has; name the directory",
                    text);
    struct template_values values = task_plan_values(linking->task);
    struct buffer escaped = {0};
    if (is_pattern) {
        escape_values(values.args, &escaped);
        values.args = args_of(&escaped);
    }
    struct words names = {0};
    manifest_add_names(deque_at(&stage->source->plan.job_templates.transfers, index), &values,
                       &names);
    bool added = true;
    for (size_t i = 0; added && i < names.count; i++)
        added = clean(linking, names.items[i]) &&
                (is_pattern ? add_pattern : add_shown)(linking, linking->name.data);
    words_free(&names);
    buffer_free(&escaped);
    return added;
}

/* A word means a declared output whether or not that exists yet, so that every run agrees. */
static bool add_word(struct linking *linking, const char *word)
{
    struct task_plan *plan = linking->plan;
    if (!file_table_clean(plan->directory, word, &linking->name) || !linking->name.size)
        return true;
    const char *name = linking->name.data;
    struct workflow_file *output = file_table_output_of(&plan->files, name);
    if (output && output->maker == linking->task)
        return true;
    linking->reads_in_place |= output && word[0] == '/';
    if (is_covered(linking, name))
        return true;
    if (output) {
        add_input(linking, output, output);
        return true;
    }
    if (!await_makers(linking, name, false))
        return false;
    struct workflow_file *file = file_table_enter(&plan->files, name);
    if (file->is_above)
        return true;
    if (file->scanned != plan->disk_epoch) {
        struct file_status status;
        if (!file_status_read(&status, name) || !S_ISREG(status.mode)) {
            file->scanned = plan->disk_epoch;
            file->is_no_file = true;
        } else if (!scan(linking, file)) {
            return false;
        }
    }
    if (!file->is_no_file && file->listing.count && file->listing.files[0]->blob &&
        !is_left_over(plan, name))
        add_input(linking, file, NULL);
    return true;
}

static void write_command(struct linking *linking, struct buffer *command)
{
    const struct task *task = linking->task;
    struct buffer outputs = {0};
    for (uint32_t i = 0; i < task->output_count; i++)
        show_name(&outputs, task->outputs[i]->key.name);
    struct template_values values = task_plan_values(task);
    values.inputs = args_of(&linking->names);
    values.outputs = args_of(&outputs);
    job_templates_show(&task->stage->source->plan.job_templates, &values, command);
    buffer_free(&outputs);
}

/* Returns the key that is at fault, or NULL. */
static const char *find_inputs(struct linking *linking, struct buffer *command)
{
    const struct workflow_stage *stage = linking->task->stage;
    const bool has_files = stage->spec->syntax->has_files;
    for (size_t i = 0; has_files && i < stage->spec->n_transfers; i++)
        if (!add_declared(linking, i))
            return "inputs each";
    const struct words *basefiles = &stage->source->options->basefiles;
    for (size_t i = 0; linking->plan->pipeline->is_workflow && i < basefiles->count; i++)
        if (!clean(linking, basefiles->items[i]) || !add_name(linking, linking->name.data))
            return "basefile bf";
    write_command(linking, command);
    struct buffer words = {0};
    if (has_files)
        command_words_find(buffer_text(command), &words);
    bool added = true;
    for (size_t at = 0; added && at < words.size; at += strlen(words.data + at) + 1)
        added = add_word(linking, words.data + at);
    buffer_free(&words);
    return added ? NULL : "run";
}

static void keep(struct linking *linking, struct buffer *command)
{
    struct task *task = linking->task;
    struct arena *arena = &linking->plan->graph.arena;
    task->command = arena_copy(arena, buffer_text(command), command->size + 1);
    memcpy(task->command_hash, blob_of_bytes(command->data, command->size).hash,
           sizeof task->command_hash);
    task->inputs = arena_copy(arena, buffer_text(&linking->inputs), linking->inputs.size);
    task->input_count = (uint32_t)(linking->inputs.size / sizeof *task->inputs);
}

/* A task that may turn out to be current waits here for what its predecessors make. So does one
 * that reads it in the job's directory, or that would take one of its stage's few places meanwhile.
 * The coordinator keeps the order of any other. */
static void order(const struct linking *linking)
{
    struct task_plan *plan = linking->plan;
    struct task *task = linking->task;
    const bool waits_here = (task->cause == TASK_IF_CHANGED && !plan->is_detached) ||
                            linking->reads_in_place || task->stage->max_running ||
                            !task_plan_is_private(plan, task);
    for (uint32_t i = 0; i < task->input_count; i++) {
        const struct workflow_file *output = task->inputs[i].output;
        if (!output) {
            file_table_find(&plan->files, task->inputs[i].name)->is_source = true;
            continue;
        }
        task->stage->reads_from[output->maker->stage->place->index] = true;
        task_graph_order(&plan->graph, output->maker, task,
                         waits_here ? TASK_UNTIL_DONE : TASK_UNTIL_OFFERED);
    }
    task_graph_release(&plan->graph, task);
}

enum task_plan_linking task_plan_link(struct task_plan *plan, struct task *task, bool is_stuck,
                                      struct error *error)
{
    struct linking linking = {plan, task, ++plan->link_attempts, .is_stuck = is_stuck,
                              .error = error};
    struct buffer command = {0};
    const char *key = find_inputs(&linking, &command);
    if (!key) {
        keep(&linking, &command);
        key = freshness_examine(plan, task, error) ? NULL : "outputs";
    }
    if (!key)
        order(&linking);
    else if (!linking.is_later)
        task_plan_blame(plan, task->stage, key, error);
    buffer_free(&command);
    buffer_free(&linking.inputs);
    buffer_free(&linking.names);
    buffer_free(&linking.name);
    return !key ? TASK_PLAN_LINKED : linking.is_later ? TASK_PLAN_LATER : TASK_PLAN_FAILED;
}
