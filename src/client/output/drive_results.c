#include "client/output/drive_results.h"

#include "base/file.h"
#include "client/checksum.h"
#include "client/output/record.h"
#include "wire/args.h"
#include "wire/result.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUM_BYTES = 17, MAX_SUMS_BYTES = 1 << 20 };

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

/* NAME.sums has a line for each answer, the last one first. */
static bool add_sum(const char *path, struct buffer *sums)
{
    uint64_t sum;
    const bool read = checksum_file(path, &sum);
    if (read)
        buffer_format(sums, "%016" PRIx64 "\n", sum);
    return read;
}

/* NAME.0 comes last, and so says that the others and their sums are there. */
static bool keep_answer(const char *directory, const char *name, size_t copy, struct store *store,
                        const Wire__Result *answer, struct buffer *sums, struct error *error)
{
    char *draft = alloc_format("%s/draft", directory);
    char *path = alloc_format("%s/%s.%zu", directory, name, copy);
    char *sums_path = alloc_format("%s/%s.sums", directory, name);
    const int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const bool kept = (fd >= 0 || fail_errno(error, "cannot create %s", draft)) &&
                      copy_output(fd, store, answer->out, error) &&
                      ((add_sum(draft, sums) &&
                        (copy || file_create(sums_path, O_TRUNC, 0600, sums->data, sums->size)) &&
                        fsync(fd) == 0 && rename(draft, path) == 0 && file_sync(directory)) ||
                       fail_errno(error, "cannot write %s", path));
    if (fd >= 0)
        close(fd);
    free(sums_path);
    free(path);
    free(draft);
    return kept;
}

bool drive_results_keep(const char *directory, struct store *store, const Wire__Task *task,
                        const Wire__Result *result, struct error *error)
{
    struct args rest = {(const char *)task->args.data, task->args.len}, record;
    const char *argument = args_next_record(&rest, &record) ? args_next_value(&record) : NULL;
    bool failed = !argument;
    for (size_t i = 0; i <= result->n_copies; i++)
        failed = failed || result_failed(result_copy(result, i));
    bool kept = true;
    struct buffer sums = {0};
    for (size_t i = result->n_copies + 1; !failed && kept && i-- > 0;)
        kept = keep_answer(directory, basename(argument), i, store, result_copy(result, i), &sums,
                           error);
    buffer_free(&sums);
    return kept;
}

bool drive_results_has(const char *directory, const char *name)
{
    struct buffer path = {0}, kept = {0}, found = {0};
    buffer_format(&path, "%s/%s.sums", directory, name);
    /* The first release kept no sums. */
    const bool has_sums = file_read_all(path.data, MAX_SUMS_BYTES, &kept) || errno != ENOENT;
    bool whole = true;
    for (size_t i = has_sums ? kept.size / SUM_BYTES : 1; whole && i-- > 0;) {
        buffer_clear(&path);
        buffer_format(&path, "%s/%s.%zu", directory, name, i);
        whole = add_sum(path.data, &found);
    }
    whole = whole && (!has_sums || (kept.size && strcmp(buffer_text(&found), kept.data) == 0));
    buffer_free(&found);
    buffer_free(&kept);
    buffer_free(&path);
    return whole;
}
