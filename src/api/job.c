#include <muster/job.h>

#include "api/api.h"
#include "api/job_child.h"
#include "api/job_row.h"
#include "base/file.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct muster_job {
    struct job_child child;
    struct job_row row;
    uint64_t tasks;
    uint64_t results;
    int known_status; /* of a job that had ended when it was opened; else -1 */
    bool over;        /* no result will come */
    bool garbled;
};

static struct words words_of(const char *const *list)
{
    struct words words = {0};
    for (; *list; list++)
        words_add(&words, *list);
    return words;
}

/* own is the start of the command line. */
static bool launch(struct job_child *child, const char *const *own, const char *const *arguments,
                   size_t width, int input, FILE *messages)
{
    if (width == 0)
        return fail(api_error(), "a task needs at least one value");
    struct words argv = words_of(own);
    if (width > 1)
        words_adopt(&argv, alloc_format("-N%zu", width));
    for (; *arguments; arguments++)
        words_add(&argv, *arguments);
    return job_child_start(child, &argv, input, messages);
}

muster_job *muster_job_start(const char *const *arguments, size_t width, FILE *messages)
{
    static const char *const own[] = {"muster",    "run",    "--plain", "-0",
                                      "--results", "-.json", NULL};
    muster_job *job = alloc_zeroed(1, sizeof *job);
    if (!launch(&job->child, own, arguments, width, -1, messages)) {
        free(job);
        return NULL;
    }
    job->child.width = width;
    job->known_status = -1;
    return job;
}

static void add_values(struct buffer *input, const char *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_add(input, values[i], strlen(values[i]) + 1);
}

int muster_job_add(muster_job *job, const char *const *values)
{
    if (job->child.sealed) {
        error_format(api_error(), "the job is sealed, so it takes no more tasks");
        return -1;
    }
    add_values(&job->child.input, values, job->child.width);
    job->tasks++;
    return 0;
}

void muster_job_seal(muster_job *job)
{
    job->child.sealed = true;
}

const struct muster_result *muster_job_next(muster_job *job)
{
    if (job->over || (!job->child.sealed && job->results >= job->tasks))
        return NULL;
    char *line = job_child_line(&job->child);
    job->garbled = line && !job_row_parse(&job->row, line);
    job->over = !line || job->garbled;
    job->results += !job->over;
    return job->over ? NULL : &job->row.result;
}

int muster_job_close(muster_job *job)
{
    if (!job)
        return -1;
    const bool opened = job->known_status >= 0;
    const bool cut_off = job->garbled || (!job->over && (opened || job->results < job->tasks));
    if (cut_off) {
        kill(job->child.pid, SIGTERM);
        buffer_clear(&job->child.input);
    }
    muster_job_seal(job);
    int status = job_child_finish(&job->child);
    if (job->garbled)
        error_format(api_error(), "muster printed something other than results; see its options");
    else if (cut_off && !opened)
        error_format(api_error(), "the job was cancelled, since it was closed early");
    if (job->garbled || (cut_off && !opened))
        status = -1;
    else if (opened && (cut_off || status == 0))
        status = job->known_status;
    free(job->row.values);
    free(job);
    return status;
}

/* In a file, so that the job has the whole list even if this program dies. -1 on failure. */
static int write_list(const char *const *values, size_t count)
{
    struct buffer list = {0};
    add_values(&list, values, count);
    int fd = memfd_create("tasks", MFD_CLOEXEC);
    if (fd < 0 || !file_write_all(fd, list.data, list.size) || lseek(fd, 0, SEEK_SET) != 0) {
        error_format_errno(api_error(), "cannot keep the list of tasks");
        file_close(&fd);
    }
    buffer_free(&list);
    return fd;
}

int64_t muster_job_submit(const char *const *arguments, size_t width, const char *const *values,
                          size_t count, FILE *messages)
{
    static const char *const own[] = {"muster", "submit", "--plain", "-0", NULL};
    const int list = write_list(values, count * width);
    if (list < 0)
        return -1;
    struct job_child child;
    const bool started = launch(&child, own, arguments, width, list, messages);
    close(list);
    if (!started)
        return -1;
    const char *line = job_child_line(&child);
    const int64_t number = line ? strtoll(line, NULL, 10) : 0;
    if (job_child_finish(&child) < 0)
        return -1;
    if (number <= 0)
        error_format(api_error(), "muster printed no job's number; see its options");
    return number > 0 ? number : -1;
}

muster_job *muster_job_open(int64_t number, FILE *messages)
{
    char name[32];
    snprintf(name, sizeof name, "%" PRId64, number);
    struct job_child child;
    struct words argv = words_of((const char *[]){"muster", "wait", name, NULL});
    const int status = job_child_start(&child, &argv, -1, messages) ? job_child_finish(&child) : -1;
    if (status < 0)
        return NULL;
    argv = words_of((const char *[]){"muster", "output", "--json", name, NULL});
    if (!job_child_start(&child, &argv, -1, messages))
        return NULL;
    muster_job *job = alloc_zeroed(1, sizeof *job);
    *job = (struct muster_job){.child = child, .known_status = status};
    muster_job_seal(job);
    return job;
}
