#include "client/output/results.h"

#include "base/file.h"
#include "client/output/compressor.h"
#include "client/output/results_table.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

/* A message must have room for the cause after the path. */
enum { HASH_SUFFIX_BYTES = 17 };

/* Stands for a ".." that would lead out. No item is spelled so, since backslashes are doubled. */
static const char escaped_parent[] = "\\..";

enum part { PART_STDOUT, PART_STDERR, PART_SEQ };

struct results {
    char *name;
    struct words columns;
    size_t *column_order;        /* the columns' indices, sorted by name */
    struct results_table *table; /* with neither this nor a template, name is the tree's root */
    struct template *template;
};

static int compare_columns(const void *left, const void *right, void *context)
{
    char *const *names = context;
    return strcmp(names[*(const size_t *)left], names[*(const size_t *)right]);
}

static void copy_columns(struct results *results, const Wire__Syntax *syntax)
{
    results->column_order = alloc_zeroed(syntax->n_columns + 1, sizeof *results->column_order);
    for (size_t i = 0; i < syntax->n_columns; i++) {
        words_add(&results->columns, syntax->columns[i]);
        results->column_order[i] = i;
    }
    qsort_r(results->column_order, syntax->n_columns, sizeof *results->column_order,
            compare_columns, syntax->columns);
}

struct results *results_open(const char *name, const Wire__Syntax *syntax, bool resume,
                             struct error *error)
{
    struct results *results = alloc_zeroed(1, sizeof *results);
    results->name = alloc_string(name);
    copy_columns(results, syntax);
    if (results_table_is_named(name))
        results->table = results_table_open(name, &results->columns, resume, error);
    else
        results->template = template_text(syntax, name, error);
    if (!results->table && !results->template) {
        results_close(results);
        return NULL;
    }
    if (results->template && template_uses(results->template) == 0) {
        template_free(results->template);
        results->template = NULL;
    }
    return results;
}

/* A name that is too long ends in a hash, so that items which start alike stay apart. */
static void add_directory(struct buffer *path, const char *text)
{
    const size_t start = path->size;
    if (strcmp(text, "..") == 0) {
        buffer_format(path, "%s/", escaped_parent);
        return;
    }
    for (const char *byte = text; *byte != '\0'; byte++) {
        if (*byte == '/' || *byte == '\\')
            buffer_add_text(path, *byte == '/' ? "\\_" : "\\\\");
        else
            buffer_add_byte(path, *byte);
    }
    if (path->size - start > NAME_MAX) {
        buffer_resize(path, start + NAME_MAX - HASH_SUFFIX_BYTES);
        buffer_format(path, "-%016" PRIx64, (uint64_t)XXH3_64bits(text, strlen(text)));
    }
    buffer_add_byte(path, '/');
}

/* COLUMN/VALUE/ for each value: named columns in the order of their names, then numbered ones. */
static void add_record(const struct results *results, struct args record, struct buffer *path)
{
    const size_t count = args_count_values(record);
    const char **values = alloc_zeroed(count + 1, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = args_next_value(&record);
    for (size_t i = 0; i < results->columns.count; i++) {
        const size_t column = results->column_order[i];
        if (column < count) {
            add_directory(path, results->columns.items[column]);
            add_directory(path, values[column]);
        }
    }
    for (size_t column = results->columns.count; column < count; column++) {
        buffer_format(path, "%zu/", column + 1);
        add_directory(path, values[column]);
    }
    free(values);
}

/* The size of the directory that the template spells out before its first replacement. */
static size_t fixed_directory_size(const char *template, const char *expanded)
{
    size_t size = 0;
    for (size_t i = 0; template[i] != '\0' && template[i] == expanded[i]; i++)
        if (template[i] == '/')
            size = i + 1;
    return size;
}

/* Appends a relative path, which cannot climb above where it starts. */
static void add_confined(struct buffer *path, char *relative)
{
    size_t depth = 0;
    while (relative) {
        const char *name = strsep(&relative, "/");
        if (strcmp(name, "..") != 0) {
            depth += *name != '\0' && strcmp(name, ".") != 0;
        } else if (depth > 0) {
            depth--;
        } else {
            name = escaped_parent;
            depth++;
        }
        buffer_format(path, "%s%s", name, relative ? "/" : "");
    }
}

/* With no fixed directory, as in {}.out, the item says where its files go. */
static void add_expanded(const struct results *results, const struct template_values *values,
                         struct buffer *path)
{
    template_expand(results->template, values, path);
    const size_t fixed_size = fixed_directory_size(results->name, buffer_text(path));
    if (fixed_size == 0)
        return;
    char *relative = alloc_string(path->data + fixed_size);
    buffer_resize(path, fixed_size);
    add_confined(path, relative);
    free(relative);
}

static char *path_of(const struct results *results, const struct template_values *values,
                     enum part part)
{
    static const char *const names[] = {"stdout", "stderr", "seq"};
    static const char *const suffixes[] = {"", ".err", ".seq"};
    struct buffer path = {0};
    if (results->template) {
        add_expanded(results, values, &path);
    } else {
        buffer_add_text(&path, results->name);
        if (path.size > 0 && path.data[path.size - 1] != '/')
            buffer_add_byte(&path, '/');
        for (struct args rest = values->args, record; args_next_record(&rest, &record);)
            add_record(results, record, &path);
    }
    const bool in_directory = path.size == 0 || path.data[path.size - 1] == '/';
    buffer_add_text(&path, in_directory ? names[part] : suffixes[part]);
    return buffer_take(&path);
}

static bool store(const char *path, const char *draft, const struct record_output *output,
                  const char *compressor, struct error *error)
{
    const int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail_errno(error, "cannot write %s", path);
    const bool stored = compressor_save(compressor, output, fd, path, error) &&
                        (rename(draft, path) == 0 || fail_errno(error, "cannot write %s", path));
    if (!stored)
        unlink(draft);
    return stored;
}

/* The seq file marks a task as stored, so an old one goes first and the new one comes last. */
static bool write_files(const struct results *results, const struct record *record,
                        struct error *error)
{
    struct buffer seq = {0};
    record_column_text(record, RECORD_SEQ, &seq);
    struct record_output parts[] = {record->out, record->err, {.data = seq.data, .size = seq.size}};
    parts[PART_STDOUT].tag = parts[PART_STDERR].tag = NULL;
    char *mark = path_of(results, &record->values, PART_SEQ);
    char *directory = file_parent(mark);
    char *draft = alloc_format("%s/.muster-%d.part", directory, (int)getpid());
    bool stored =
        (file_make_directories(directory, 0777) ||
         fail_errno(error, "cannot write %s", directory)) &&
        (unlink(mark) == 0 || errno == ENOENT || fail_errno(error, "cannot write %s", mark));
    for (enum part part = PART_STDOUT; stored && part <= PART_SEQ; part++) {
        char *path = path_of(results, &record->values, part);
        stored =
            store(path, draft, &parts[part], part == PART_SEQ ? NULL : record->compressor, error);
        free(path);
    }
    free(draft);
    free(directory);
    free(mark);
    buffer_free(&seq);
    return stored;
}

bool results_write(struct results *results, const struct record *record, struct error *error)
{
    return results->table ? results_table_write(results->table, record, error)
                          : write_files(results, record, error);
}

/* The blocks of --pipe have no values, so in a tree they all share one name. */
static bool has_own_files(const struct results *results, const struct template_values *values)
{
    return !results->table && (results->template || values->args.size);
}

char *results_find_missing(const struct results *results, const struct template_values *values)
{
    for (enum part part = PART_STDOUT; has_own_files(results, values) && part <= PART_SEQ; part++) {
        char *path = path_of(results, values, part);
        if (access(path, F_OK) != 0)
            return path;
        free(path);
    }
    return NULL;
}

bool results_exist(const struct results *results, const struct template_values *values)
{
    char *missing = results_find_missing(results, values);
    const bool exist = !missing && has_own_files(results, values);
    free(missing);
    return exist;
}

unsigned results_uses(const struct results *results)
{
    return results->template ? template_uses(results->template) : 0;
}

char *results_stdout_path(const struct results *results, const struct template_values *values)
{
    return results->table ? NULL : path_of(results, values, PART_STDOUT);
}

void results_close(struct results *results)
{
    if (!results)
        return;
    results_table_close(results->table);
    template_free(results->template);
    free(results->column_order);
    words_free(&results->columns);
    free(results->name);
    free(results);
}
