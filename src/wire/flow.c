#include "wire/flow.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

bool flow_has_files(const Wire__Task *task)
{
    const Wire__Flow *flow = flow_of(task);
    bool has = flow && (task->n_files || flow->n_outputs);
    for (size_t i = 0; !has && i < flow_count_inputs(task); i++)
        has = flow->inputs[i]->name[0];
    return has;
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
