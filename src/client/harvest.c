#include "client/harvest.h"

#include "base/file.h"
#include "client/record.h"
#include "input/args.h"
#include "wire/result.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool pour(void *fd, const char *bytes, size_t size, struct error *error)
{
    return file_write_all(*(const int *)fd, bytes, size) ||
           fail_errno(error, "cannot store a result");
}

static bool copy_output(int fd, struct store *store, const Wire__Output *output,
                        struct error *error)
{
    if (!output)
        return true;
    char *stored = store_locate(store, output->blob);
    const struct record_output source = {.data = (const char *)output->data.data,
                                         .path = stored ? stored : output->path,
                                         .size = output->size};
    const bool copied = stored || !output->blob
                            ? record_output_walk(&source, pour, &fd, error)
                            : fail(error, "a task's output is missing from the temporary store");
    free(stored);
    return copied;
}

static bool keep_answer(const char *directory, const char *path, struct store *store,
                        const Wire__Result *answer, struct error *error)
{
    char *draft = alloc_format("%s/draft", directory);
    const int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const bool kept = (fd >= 0 || fail_errno(error, "cannot create %s", draft)) &&
                      copy_output(fd, store, answer->out, error) &&
                      ((fsync(fd) == 0 && rename(draft, path) == 0 && file_sync(directory)) ||
                       fail_errno(error, "cannot write %s", path));
    if (fd >= 0)
        close(fd);
    free(draft);
    return kept;
}

bool harvest_keep(const char *directory, struct store *store, const Wire__Task *task,
                  const Wire__Result *result, struct error *error)
{
    struct args rest = {(const char *)task->args.data, task->args.len}, record;
    const char *argument = args_next_record(&rest, &record) ? args_next_value(&record) : NULL;
    bool failed = !argument;
    for (size_t i = 0; i <= result->n_copies; i++)
        failed = failed || result_failed(result_copy(result, i));
    bool kept = true;
    /* NAME.0 comes last, and so says that all are there. */
    for (size_t i = result->n_copies + 1; !failed && kept && i-- > 0;) {
        char *path = alloc_format("%s/%s.%zu", directory, basename(argument), i);
        kept = keep_answer(directory, path, store, result_copy(result, i), error);
        free(path);
    }
    return kept;
}

bool harvest_has(const char *directory, const char *name)
{
    char *path = alloc_format("%s/%s.0", directory, name);
    const bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}
