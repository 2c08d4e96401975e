#include "workflow/file_table.h"

#include "wire/flow.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

bool file_table_clean(const char *directory, const char *typed, struct buffer *name)
{
    buffer_clear(name);
    buffer_reserve(name, 0);
    if (typed[0] == '/' && directory[1]) {
        if (!flow_covers(directory, typed))
            return false;
        typed += strlen(directory);
    }
    for (size_t size; *(typed += strspn(typed, "/")); typed += size) {
        size = strcspn(typed, "/");
        if (size == 2 && typed[0] == '.' && typed[1] == '.')
            return false;
        if (size == 1 && typed[0] == '.')
            continue;
        if (name->size)
            buffer_add_byte(name, '/');
        buffer_add(name, typed, size);
    }
    return true;
}

struct workflow_file *file_table_find(const struct file_table *table, const char *name)
{
    return name_table_find(&table->names, name, strlen(name));
}

struct workflow_file *file_table_enter(struct file_table *table, const char *name)
{
    return name_table_enter(&table->names, name, strlen(name), sizeof(struct workflow_file));
}

struct workflow_file *file_table_output_of(const struct file_table *table, const char *name)
{
    for (size_t size = strcspn(name, "/");; size += 1 + strcspn(name + size + 1, "/")) {
        struct workflow_file *file = name_table_find(&table->names, name, size);
        if (file && file->maker)
            return file;
        if (!file || !file->is_above || !name[size])
            return NULL;
    }
}

struct workflow_file *file_table_declare(struct file_table *table, const char *name,
                                         struct task *maker, uint64_t order)
{
    struct workflow_file *file = file_table_output_of(table, name);
    if (file)
        return file;
    file = file_table_enter(table, name);
    if (file->is_above) {
        struct deque below = {0};
        file_table_list_below(table, name, &below);
        while (!file->maker)
            file = deque_pop_front(&below);
        deque_free(&below, NULL);
        return file;
    }
    file->maker = maker;
    file->order = order;
    deque_push_back(&table->by_start, file);
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
        struct workflow_file *above =
            name_table_enter(&table->names, name, (size_t)(slash - name), sizeof *above);
        if (above->is_above)
            continue;
        above->is_above = true;
        above->order = order;
        deque_push_back(&table->by_start, above);
    }
    return file;
}

static const struct workflow_file *file_at(const void *item)
{
    return *(struct workflow_file *const *)item;
}

/* Both are 0 if the name has the text at that edge. */
static int compare_start(const char *name, const char *text, size_t size)
{
    return strncmp(name, text, size);
}

static int compare_end(const char *name, const char *text, size_t size)
{
    for (size_t length = strlen(name); size; size--, length--)
        if (!length || name[length - 1] != text[size - 1])
            return length ? (unsigned char)name[length - 1] - (unsigned char)text[size - 1] : -1;
    return 0;
}

static int sort_by_start(const void *one, const void *other)
{
    return strcmp(file_at(one)->key.name, file_at(other)->key.name);
}

static int sort_by_end(const void *one, const void *other)
{
    const char *first = file_at(one)->key.name, *second = file_at(other)->key.name;
    const int order = compare_end(first, second, strlen(second));
    return order ? order : strlen(first) > strlen(second);
}

static int sort_by_order(const void *one, const void *other)
{
    const uint64_t first = file_at(one)->order, second = file_at(other)->order;
    return (first > second) - (first < second);
}

static void sort_indexes(struct file_table *table)
{
    if (table->by_end.count == table->by_start.count)
        return;
    for (size_t i = table->by_end.count; i < table->by_start.count; i++)
        deque_push_back(&table->by_end, deque_at(&table->by_start, i));
    deque_sort(&table->by_start, sort_by_start);
    deque_sort(&table->by_end, sort_by_end);
}

struct span {
    const struct deque *index;
    size_t first, end;
};

static struct span find_span(const struct deque *index,
                             int (*compare)(const char *name, const char *text, size_t size),
                             const char *text, size_t size)
{
    size_t bounds[2] = {0};
    for (int bound = 0; bound < 2; bound++) {
        for (size_t high = index->count; bounds[bound] < high;) {
            const size_t middle = bounds[bound] + (high - bounds[bound]) / 2;
            const struct workflow_file *file = deque_at(index, middle);
            if (compare(file->key.name, text, size) < bound)
                bounds[bound] = middle + 1;
            else
                high = middle;
        }
    }
    return (struct span){index, bounds[0], bounds[1]};
}

void file_table_match(struct file_table *table, const char *pattern, struct deque *files,
                      struct deque *near)
{
    sort_indexes(table);
    const char *end = pattern + strlen(pattern);
    while (end > pattern && !strchr("*?]\\", end[-1]))
        end--;
    const struct span starts =
        find_span(&table->by_start, compare_start, pattern, strcspn(pattern, "*?[\\"));
    const struct span ends = find_span(&table->by_end, compare_end, end, strlen(end));
    const struct span span = starts.end - starts.first < ends.end - ends.first ? starts : ends;
    for (size_t i = span.first; i < span.end; i++) {
        struct workflow_file *file = deque_at(span.index, i);
        if (fnmatch(pattern, file->key.name, FNM_PATHNAME | FNM_PERIOD) == 0)
            deque_push_back(files, file);
        else if (near && file->maker && fnmatch(pattern, file->key.name, 0) == 0)
            deque_push_back(near, file);
    }
    deque_sort(files, sort_by_order);
}

void file_table_list_below(struct file_table *table, const char *directory, struct deque *files)
{
    sort_indexes(table);
    char *start = alloc_format("%s/", directory);
    const struct span span = find_span(&table->by_start, compare_start, start, strlen(start));
    for (size_t i = span.first; i < span.end; i++)
        deque_push_back(files, deque_at(span.index, i));
    deque_sort(files, sort_by_order);
    free(start);
}

void file_table_free(struct file_table *table)
{
    name_table_free(&table->names);
    deque_free(&table->by_start, NULL);
    deque_free(&table->by_end, NULL);
}
