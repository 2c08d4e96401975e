#include "cli/run/on_all.h"

#include "base/console.h"
#include "base/file.h"
#include "client/home.h"
#include "client/output/joblog.h"
#include "host/clock.h"
#include "host/machine.h"
#include "host/supervised_child.h"
#include "input/sources/stream.h"
#include "wire/ending.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_UNPRINTED = 256 }; /* hosts, each of which keeps three files open */

enum kept { KEPT_OUT, KEPT_ERR, KEPT_LOG, KEPT_COUNT };

struct host_run {
    pid_t pid; /* 0 once it has ended */
    int kept[KEPT_COUNT];
};

struct on_all {
    struct options *options;
    struct logins logins;
    struct host_run *runs;
    struct joblog *joblog;
    struct words paths;
    size_t started, running, printed, failed;
};

static int open_scratch(const struct options *options, struct error *error)
{
    const char *directory = options->tmpdir ? options->tmpdir : home_tmpdir();
    char *path = alloc_format("%s/muster-XXXXXX", directory);
    const int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        error_format_errno(error, "cannot use %s for temporary files (see --tmpdir)", directory);
    else
        unlink(path);
    free(path);
    return fd;
}

/* A name under which the file is opened afresh, at its start. */
static const char *name_of(struct on_all *all, int fd)
{
    words_adopt(&all->paths, alloc_format("/dev/fd/%d", fd));
    return all->paths.items[all->paths.count - 1];
}

static bool copy(const char *path, bool skips_line, int fd, struct error *error)
{
    struct stream stream;
    bool copied = stream_open(&stream, path, error);
    while (copied && !stream.ended && (copied = stream_read_more(&stream, 0, error))) {
        for (; skips_line && stream_size(&stream); stream.used_bytes++)
            skips_line = *stream_data(&stream) != '\n';
        copied = file_write_all(fd, stream_data(&stream), stream_size(&stream)) ||
                 fail_errno(error, "cannot write what --onall has read");
        stream.used_bytes += stream_size(&stream);
    }
    stream_free(&stream);
    return copied;
}

/* Every host reads the lists from the start. */
static bool keep_lists(struct on_all *all, struct error *error)
{
    const struct feed_options *feed = &all->options->feed;
    for (struct feed_source *source = feed->sources; source < feed->sources + feed->source_count;
         source++) {
        struct stat status;
        if (!source->path || (strcmp(source->path, "-") != 0 && stat(source->path, &status) == 0 &&
                              S_ISREG(status.st_mode)))
            continue;
        const int fd = open_scratch(all->options, error);
        if (fd < 0 || !copy(source->path, false, fd, error))
            return false;
        source->path = name_of(all, fd);
    }
    return true;
}

static _Noreturn void run_host(struct on_all *all, const struct host_run *host,
                               int (*run)(struct options *options))
{
    struct options *options = all->options;
    options->logins.only = &all->logins.items[host - all->runs];
    options->jobs = "1";
    options->tag = options->tag && !options->tag[0] ? options->logins.only->name : NULL;
    options->joblog = all->joblog ? name_of(all, host->kept[KEPT_LOG]) : NULL;
    if (options->job.capture == WIRE__JOB__CAPTURE__GROUP) {
        dup2(host->kept[KEPT_OUT], STDOUT_FILENO);
        dup2(host->kept[KEPT_ERR], STDERR_FILENO);
    }
    _exit(run(options));
}

static bool start_host(struct on_all *all, int (*run)(struct options *options), struct error *error)
{
    struct host_run *host = &all->runs[all->started];
    for (size_t i = 0; i < KEPT_COUNT; i++)
        if ((host->kept[i] = open_scratch(all->options, error)) < 0)
            return false;
    if (all->started)
        clock_sleep_ms((uint32_t)MIN(all->options->logins.delay_ms, UINT32_MAX));
    host->pid = supervised_child_fork(SIGTERM);
    if (host->pid == 0)
        run_host(all, host, run);
    all->started++;
    all->running++;
    return host->pid > 0 || fail_errno(error, "cannot start a process");
}

static bool print_host(struct on_all *all, struct host_run *host, struct error *error)
{
    const int targets[] = {STDOUT_FILENO, STDERR_FILENO, all->joblog ? joblog_fd(all->joblog) : -1};
    bool printed = true;
    for (size_t i = 0; i < KEPT_COUNT; i++) {
        printed = printed && (targets[i] < 0 ||
                              copy(name_of(all, host->kept[i]), i == KEPT_LOG, targets[i], error));
        file_close(&host->kept[i]);
    }
    all->printed++;
    return printed;
}

static bool await_host(struct on_all *all, struct error *error)
{
    int status;
    const pid_t pid = wait(&status);
    if (pid < 0)
        return fail_errno(error, "cannot wait for a host's run");
    for (struct host_run *host = all->runs; host < all->runs + all->started; host++) {
        if (host->pid != pid)
            continue;
        host->pid = 0;
        all->running--;
        all->failed += status != 0;
        if (!all->options->keep_order)
            return print_host(all, host, error);
    }
    while (all->options->keep_order && all->printed < all->started && !all->runs[all->printed].pid)
        if (!print_host(all, &all->runs[all->printed], error))
            return false;
    return true;
}

static int compare_logins(const void *one, const void *other)
{
    return strcmp(((const struct login *)one)->name, ((const struct login *)other)->name);
}

static bool prepare(struct on_all *all, uint32_t *at_once, struct error *error)
{
    struct options *options = all->options;
    if (!(login_options_given(&options->logins) ? logins_read(&all->logins, &options->logins, error)
                                                : logins_add(&all->logins, ":", NULL, error)))
        return false;
    qsort(all->logins.items, all->logins.count, sizeof *all->logins.items, compare_logins);
    all->runs = alloc_zeroed(all->logins.count, sizeof *all->runs);
    return options_slots(options->jobs, machine_cpus(), at_once, error) && keep_lists(all, error) &&
           (!options->joblog || options->dry_run ||
            (all->joblog = joblog_open(options->joblog, false, error)));
}

int on_all_run(struct options *options, int (*run)(struct options *options))
{
    struct on_all all = {.options = options};
    struct error error;
    uint32_t at_once = 0;
    signal(SIGCHLD, SIG_DFL);
    bool going = prepare(&all, &at_once, &error);
    while (going && all.printed < all.logins.count)
        going = all.started < all.logins.count && all.running < at_once &&
                        all.started - all.printed < MAX_UNPRINTED
                    ? start_host(&all, run, &error)
                    : await_host(&all, &error);
    joblog_close(all.joblog);
    words_free(&all.paths);
    free(all.runs);
    logins_free(&all.logins);
    return going ? (int)MIN(all.failed, ENDING_MAX_COUNTED_FAILURES) : console_fail(&error);
}
