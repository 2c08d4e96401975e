#include "wire/flow.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

bool flow_has_files(const Wire__Task *task)
{
    const Wire__Flow *flow = flow_of(task);
    bool has = flow && (task->n_files || flow->n_outputs);
    for (size_t i = 0; !has && i < flow_count_inputs(task); i++)
        has = flow->inputs[i]->name[0] || flow->inputs[i]->n_files;
    return has;
}

bool flow_is_staged(const Wire__Task *task)
{
    enum { PART_BYTES = 16 }; /* that an order spends on each, besides its data */
    size_t bytes = 0;
    for (size_t i = 0; i < flow_count_inputs(task); i++) {
        const Wire__Output *value = task->spec->flow->inputs[i]->value;
        if (value && value->blob)
            return true;
        bytes += value ? PART_BYTES + value->data.len : 0;
    }
    return bytes > FLOW_ORDERED_BYTES || flow_has_files(task);
}

struct entry {
    Wire__File *file;
    size_t place;
};

/* Of two entries with one name, the later comes first. */
static int compare_entries(const void *one, const void *other)
{
    const struct entry *first = one, *second = other;
    const int order = strcmp(first->file->name, second->file->name);
    return order ? order : (first->place < second->place) - (first->place > second->place);
}

static void add_entries(struct entry *entries, size_t *count, Wire__File *const *files, size_t more)
{
    for (size_t i = 0; i < more; i++, ++*count)
        entries[*count] = (struct entry){files[i], *count};
}

Wire__File **flow_list_files(const Wire__Task *task, size_t *count)
{
    size_t total = task->n_files;
    for (size_t i = 0; i < flow_count_inputs(task); i++)
        total += task->spec->flow->inputs[i]->n_files;
    struct entry *entries = alloc_zeroed(total + 1, sizeof *entries);
    total = 0;
    add_entries(entries, &total, task->files, task->n_files);
    for (size_t i = 0; i < flow_count_inputs(task); i++) {
        const Wire__Input *input = task->spec->flow->inputs[i];
        add_entries(entries, &total, input->files, input->n_files);
    }
    qsort(entries, total, sizeof *entries, compare_entries);
    Wire__File **files = alloc_zeroed(total + 1, sizeof(Wire__File *));
    *count = 0;
    for (size_t i = 0; i < total; i++)
        if (!i || strcmp(entries[i].file->name, entries[i - 1].file->name) != 0)
            files[(*count)++] = entries[i].file;
    free(entries);
    return files;
}

bool flow_covers(const char *root, const char *name)
{
    const size_t size = strlen(root);
    return strncmp(root, name, size) == 0 && (!name[size] || name[size] == '/');
}

bool flow_is_name(const char *name)
{
    for (size_t size;; name += size + 1) {
        size = strcspn(name, "/");
        if (size <= 2 && strspn(name, ".") == size)
            return false;
        if (!name[size])
            return true;
    }
}

static const char *find_input_fault(const Wire__Job *job, const Wire__Task *task,
                                    const Wire__Input *input)
{
    if (input->task >= task->id)
        return "a task can only read from tasks that the job already has";
    if (input->n_files || (input->task ? input->value != NULL : !input->value || input->name[0]))
        return "an input of a task is malformed";
    if (input->name[0] && !flow_is_name(input->name))
        return "the name of an input must be relative, with no \".\" or \"..\" in it";
    if (input->task && !input->name[0] && job->capture != WIRE__JOB__CAPTURE__GROUP)
        return "a task cannot read output that is printed as it comes";
    return NULL;
}

const char *flow_find_fault(const Wire__Job *job, const Wire__Task *task, bool in_pool)
{
    const Wire__Flow *flow = flow_of(task);
    if (!flow)
        return NULL;
    if (!in_pool && !job->keeps_results)
        return "the job keeps no results, so its tasks can have no inputs or outputs";
    if (flow->fingerprint.len || (unsigned)flow->reuse > WIRE__FLOW__REUSE__CURRENT)
        return "the terms on which a task is reused are malformed";
    if (job->n_transfers || job->n_returns || job->output[0])
        return "a task can have no inputs or outputs of its own in a job with --transferfile, "
               "--return or --output";
    if (flow->n_outputs > FLOW_MAX_OUTPUTS)
        return "a task has at most 10000 outputs; declare a directory instead";
    for (size_t i = 0; i < flow->n_variables; i++)
        if (job->function || !strchr(flow->variables[i], '='))
            return "a task's own variables must be NAME=value, and a function's call has none";
    for (size_t i = 0; i < flow->n_outputs; i++)
        if (!flow_is_name(flow->outputs[i]))
            return "the name of an output must be relative, with no \".\" or \"..\" in it";
    const char *fault = NULL;
    for (size_t i = 0; !fault && i < flow->n_inputs; i++)
        fault = find_input_fault(job, task, flow->inputs[i]);
    return fault;
}
