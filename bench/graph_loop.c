/* graph_loop mesh|chain|calls COUNT OPTION...: runs a graph through <muster/job.h>, for
 * task_graph.bash. graph_loop sync COUNT FILE: overwrites and syncs a page of the file, as a commit
 * does. Each prints microseconds: for the whole graph, or the median of one call or one sync. */
#include "stopwatch.h"

#include <muster/job.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MESH_WIDTH = 1000, MEMORY_SIZES = 16, PAGE_BYTES = 4096 };

static const char *const values[] = {"x", NULL};

static void require(int holds)
{
    if (!holds) {
        fprintf(stderr, "graph_loop has failed: %s\n", muster_error());
        exit(1);
    }
}

static void read_successes(muster_job *job, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        const struct muster_result *result = muster_job_next(job);
        require(result && !result->exit_code && !result->signal);
    }
}

/* Each task past the first row follows two of the row before. A width of 1 makes a chain. */
static void add_rows(muster_job *job, int64_t count, int64_t width)
{
    for (int64_t i = 0; i < count; i++) {
        const int64_t row_before = i - i % width - width + 1;
        const int64_t after[] = {row_before + i % width, row_before + (i + 1) % width};
        const struct muster_task task = {.values = values,
                                         .memory_bytes = (uint64_t)(1 + i % MEMORY_SIZES) << 20,
                                         .after = after,
                                         .after_count = i < width   ? 0
                                                        : width > 1 ? 2
                                                                    : 1};
        require(muster_job_add_task(job, &task) == i + 1);
    }
}

static void call(void *job)
{
    require(muster_job_add_task(job, &(struct muster_task){.values = values}) > 0);
    read_successes(job, 1);
}

static void sync_page(void *fd)
{
    static char page[PAGE_BYTES];
    page[0]++;
    require(pwrite(*(int *)fd, page, sizeof page, 0) == sizeof page && fdatasync(*(int *)fd) == 0);
}

static int compare(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) -
           (*(const double *)one < *(const double *)other);
}

static double median_s(void (*step)(void *), void *context, size_t count)
{
    double *times = calloc(count, sizeof *times);
    require(times != NULL);
    for (size_t i = 0; i < count; i++) {
        const double start_s = stopwatch_s();
        step(context);
        times[i] = stopwatch_s() - start_s;
    }
    qsort(times, count, sizeof *times, compare);
    const double median = times[count / 2];
    free(times);
    return median;
}

static double time_graph(const char *shape, int64_t count, const char *const *arguments)
{
    const double start_s = stopwatch_s();
    muster_job *job = muster_job_start_graph(arguments, stderr);
    require(job != NULL);
    if (strcmp(shape, "calls") == 0) {
        const double call_s = median_s(call, job, (size_t)count);
        require(muster_job_close(job) == 0);
        return call_s;
    }
    add_rows(job, count, strcmp(shape, "chain") == 0 ? 1 : MESH_WIDTH);
    muster_job_seal(job);
    read_successes(job, count);
    require(muster_job_close(job) == 0);
    return stopwatch_s() - start_s;
}

int main(int argc, char **argv)
{
    const int64_t count = argc > 3 ? strtoll(argv[2], NULL, 10) : 0;
    if (count < 1) {
        fputs("Usage: graph_loop mesh|chain|calls COUNT OPTION..., or sync COUNT FILE\n", stderr);
        return 2;
    }
    const int syncs = strcmp(argv[1], "sync") == 0;
    int fd = syncs ? open(argv[3], O_WRONLY | O_CREAT, 0600) : -1;
    printf("%.0f\n", 1e6 * (syncs ? median_s(sync_page, &fd, (size_t)count)
                                  : time_graph(argv[1], count, (const char *const *)argv + 3)));
    return 0;
}
