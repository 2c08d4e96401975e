#include "launch/input_check.h"

#include "base/console.h"
#include "base/file.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/kernel/descriptor.h"
#include "host/process.h"
#include "host/signals.h"
#include "store/blob.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Launchers and users send the others. */
#define END_SIGNAL SIGRTMIN
#define FAILURE_SIGNAL (SIGRTMIN + 1) /* it also ends the hashing of a file */

enum {
    CHUNK_BYTES = 64 << 10,
    FIRST_PAUSE_MS = 5,
    LONGEST_PAUSE_MS = 1000,
};

struct fingerprint {
    struct blob content;
    struct blob inode; /* of a file, so that ranks that share it need not all read it */
};

struct checked_source {
    const char *path;
    int fd;   /* by which the run inherits it, or -1 */
    int from; /* the pipe that the child reads; -1 for a file, and after the end */
    int to;   /* at rank 0, the pipe that the run reads in its place; else -1 */
    int file; /* a regular file that is yet to be hashed, or -1 */
    off_t start;
    struct blob inode;
    struct buffer unsent;
    EVP_MD_CTX *digest;
    struct blob
        print; /* its size is 0 for a source that cannot be read twice, such as a terminal */
};

struct input_check {
    struct ranks *ranks;
    struct checked_source *sources;
    struct pollfd *polls; /* one for each source, and one for END_SIGNAL */
    size_t count;
};

static int descriptor_named(const char *path)
{
    static const char *const prefixes[] = {"/dev/fd/", OWN_DESCRIPTORS "/"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_begins(path, prefixes[i]))
            return (int)strtol(path + strlen(prefixes[i]), NULL, 10);
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0 ? STDIN_FILENO : -1;
}

static void absorb(struct checked_source *source, const char *bytes, size_t size)
{
    blob_digest_add(source->digest, bytes, size);
    source->print.size += size;
}

/* It leaves the position of an inherited file alone, and opens nothing but a regular file. */
static void examine_file(struct checked_source *source)
{
    struct stat status;
    if ((source->fd < 0 ? stat(source->path, &status) : fstat(source->fd, &status)) != 0 ||
        !S_ISREG(status.st_mode))
        return;
    file_close(&source->file);
    source->file = source->fd < 0 ? open(source->path, O_RDONLY | O_CLOEXEC) : dup(source->fd);
    source->start = lseek(source->file, 0, SEEK_CUR);
    source->print.size = source->file < 0 ? 0 : (uint64_t)MAX(status.st_size - source->start, 0);
    const uint64_t facts[] = {status.st_ino, source->print.size, (uint64_t)status.st_ctim.tv_sec,
                              (uint64_t)status.st_ctim.tv_nsec};
    source->inode = blob_of_bytes(facts, sizeof facts);
}

/* Hashes as much as the file had when it was examined. False if the run has failed meanwhile. */
static bool hash_file(struct checked_source *source)
{
    if (source->file < 0)
        return true;
    const uint64_t size = source->print.size;
    char chunk[CHUNK_BYTES];
    EVP_MD_CTX_free(source->digest);
    source->digest = blob_digest_start();
    source->print.size = 0;
    for (ssize_t got;
         (got = pread(source->file, chunk, MIN(sizeof chunk, size - source->print.size),
                      source->start + (off_t)source->print.size)) > 0;) {
        sigset_t pending;
        if (source->print.size && sigpending(&pending) == 0 &&
            sigismember(&pending, FAILURE_SIGNAL))
            return false;
        absorb(source, chunk, (size_t)got);
    }
    blob_digest_finish(source->digest, &source->print);
    file_close(&source->file);
    return true;
}

static bool open_source(struct checked_source *source, bool passes_on)
{
    struct stat status;
    if (source->fd < 0 || fstat(source->fd, &status) != 0 ||
        !(S_ISFIFO(status.st_mode) || (S_ISSOCK(status.st_mode) && source->fd == STDIN_FILENO))) {
        examine_file(source);
        return true;
    }
    source->from = fcntl(source->fd, F_DUPFD_CLOEXEC, 3);
    if (source->from < 0 || !passes_on)
        return source->from >= 0;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    source->to = ends[1];
    fcntl(source->to, F_SETFL, O_NONBLOCK);
    dup2(ends[0], source->fd);
    close(ends[0]);
    return true;
}

/* A failure ends the child, since the run must not take it for the end of the list. */
static void advance(struct checked_source *source)
{
    char chunk[CHUNK_BYTES];
    const bool writes = source->unsent.size;
    const ssize_t size = writes ? write(source->to, source->unsent.data, source->unsent.size)
                                : read(source->from, chunk, sizeof chunk);
    if (size < 0 && errno != EAGAIN && errno != EINTR)
        _exit(EXIT_FAILURE);
    if (size == 0) {
        blob_digest_finish(source->digest, &source->print);
        file_close(&source->from);
    } else if (size > 0 && writes) {
        buffer_drop_front(&source->unsent, (size_t)size);
    } else if (size > 0) {
        absorb(source, chunk, (size_t)size);
        if (source->to >= 0)
            buffer_add(&source->unsent, chunk, (size_t)size);
    }
}

/* Waits for the pipes, and moves those that are ready. Returns false once END_SIGNAL has come. */
static bool pump(struct input_check *check, int timeout_ms)
{
    for (size_t i = 0; i < check->count; i++) {
        const struct checked_source *source = &check->sources[i];
        check->polls[i] = source->unsent.size ? (struct pollfd){source->to, POLLOUT, 0}
                                              : (struct pollfd){source->from, POLLIN, 0};
    }
    poll(check->polls, check->count + 1, timeout_ms);
    if (check->polls[check->count].revents)
        return false;
    for (size_t i = 0; i < check->count; i++)
        if (check->polls[i].revents)
            advance(&check->sources[i]);
    return true;
}

static bool has_open_pipe(const struct input_check *check)
{
    for (size_t i = 0; i < check->count; i++)
        if (check->sources[i].from >= 0)
            return true;
    return false;
}

/* The last pipe ends for the run only when this process does, after the fingerprints are sent. */
static int pass_on(struct input_check *check)
{
    struct buffer prints = {0};
    while (has_open_pipe(check)) {
        for (size_t i = 0; i < check->count; i++)
            if (check->sources[i].from < 0)
                file_close(&check->sources[i].to);
        if (!pump(check, -1))
            break;
    }
    for (size_t i = 0; !has_open_pipe(check) && i < check->count && hash_file(&check->sources[i]);
         i++) {
        struct fingerprint print = {check->sources[i].print, check->sources[i].inode};
        print.content.size = htole64(print.content.size);
        buffer_add(&prints, &print, sizeof print);
    }
    struct error error;
    return ranks_announce(check->ranks, &prints, &error) ? 0 : console_fail(&error);
}

/* A hash that was broken off finds no fault, since the rank has failed already. */
static bool agrees(struct checked_source *source, const struct fingerprint *expected)
{
    if (!source->print.size || (source->file >= 0 && blob_equal(&source->inode, &expected->inode)))
        return true;
    return source->from < 0 && source->print.size == expected->content.size &&
           (!hash_file(source) || blob_equal(&source->print, &expected->content));
}

static bool may_go_on(const struct checked_source *source, const struct blob *expected)
{
    if (source->from < 0 || source->print.size > expected->size)
        return false;
    /* A launcher may leave a rank's input open and empty for ever. A command that has yet to print
     * its list differs from that in having the pipe as its standard output. */
    return source->print.size || process_any_prints_to(source->from) ||
           poll(&(struct pollfd){source->from, POLLIN, 0}, 1, 0) > 0;
}

static int compare(struct input_check *check)
{
    struct buffer prints = {0};
    for (int pause_ms = FIRST_PAUSE_MS; !ranks_hear(check->ranks, &prints);
         pause_ms = MIN(pause_ms * 3 / 2, LONGEST_PAUSE_MS)) {
        /* srun copies its input to every rank, and stalls on one that does not read it. */
        for (const uint64_t look_ms = clock_steady_ms() + (uint64_t)pause_ms;
             clock_steady_ms() < look_ms;)
            if (!pump(check, pause_ms))
                return 0;
    }
    for (size_t i = 0; prints.size == check->count * sizeof(struct fingerprint) && i < check->count;
         i++) {
        struct checked_source *source = &check->sources[i];
        struct fingerprint expected;
        memcpy(&expected, prints.data + i * sizeof expected, sizeof expected);
        expected.content.size = le64toh(expected.content.size);
        while (may_go_on(source, &expected.content))
            if (!pump(check, LONGEST_PAUSE_MS))
                return 0;
        if (!agrees(source, &expected))
            examine_file(source); /* rank 0 may have written it since this rank began */
        if (agrees(source, &expected))
            continue;
        console_say("rank %" PRIu32
                    " has another list than rank 0 in %s, and only rank 0's is run; "
                    "give every rank the whole list, or set " LAUNCHER_VARIABLE
                    "=apart for each to run its own",
                    check->ranks->launcher.rank,
                    source->fd == STDIN_FILENO ? "standard input" : source->path);
        if (check->ranks->sockets) /* only under MPI does the end of a rank stop the others */
            kill(getppid(), SIGTERM);
        return CONSOLE_FAILED;
    }
    return 0;
}

/* The child inherits a mask that blocks every signal. At rank 0 it must outlast those that a
 * launcher sends to all of a rank's processes, or the run would see its input cut short. */
static _Noreturn void become_child(struct input_check *check, pid_t parent)
{
    const uint32_t rank = check->ranks->launcher.rank;
    sigset_t ends;
    sigemptyset(&ends);
    sigaddset(&ends, END_SIGNAL);
    sigaddset(&ends, FAILURE_SIGNAL);
    if (rank) {
        sigaddset(&ends, SIGTERM);
        sigaddset(&ends, SIGINT);
    }
    check->polls = alloc_zeroed(check->count + 1, sizeof *check->polls);
    check->polls[check->count] = (struct pollfd){signals_open_set(&ends), POLLIN, 0};
    if (!signals_on_parent_death(parent, FAILURE_SIGNAL))
        raise(FAILURE_SIGNAL);
    close(STDOUT_FILENO);
    for (size_t i = 0; i < check->count; i++)
        check->sources[i].digest = blob_digest_start();
    _exit(rank ? compare(check) : pass_on(check));
}

static void list_paths(const struct options *options, struct words *paths)
{
    const bool is_stream = options->job.syntax->stream;
    for (size_t i = 0; is_stream && i < options->blocks.paths.count; i++)
        words_add(paths, options->blocks.paths.items[i]);
    if (is_stream && !paths->count)
        words_add(paths, "-");
    for (size_t i = 0; !is_stream && i < options->feed.source_count; i++)
        if (options->feed.sources[i].path)
            words_add(paths, options->feed.sources[i].path);
}

static bool start_child(struct input_check *check)
{
    sigset_t all, before;
    sigfillset(&all);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_SETMASK, &all, &before);
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child == 0)
        become_child(check, parent);
    sigprocmask(SIG_SETMASK, &before, NULL);
    check->ranks->checker = MAX(child, 0);
    return child > 0;
}

bool input_check_start(struct ranks *ranks, const struct options *options, struct error *error)
{
    struct words paths = {0};
    list_paths(options, &paths);
    if (!paths.count)
        return true;
    struct input_check check = {ranks, .sources = alloc_zeroed(paths.count, sizeof *check.sources)};
    bool started = true;
    while (started && check.count < paths.count) {
        const char *path = paths.items[check.count];
        struct checked_source *source = &check.sources[check.count++];
        *source =
            (struct checked_source){path, descriptor_named(path), .from = -1, .to = -1, .file = -1};
        started = open_source(source, ranks->launcher.rank == 0);
    }
    started = (started && start_child(&check)) ||
              fail_errno(error, "cannot start to compare the ranks' input");
    for (size_t i = 0; i < check.count; i++) {
        file_close(&check.sources[i].from);
        file_close(&check.sources[i].to);
        file_close(&check.sources[i].file);
    }
    free(check.sources);
    words_free(&paths);
    return started;
}

bool input_check_end(struct ranks *ranks, bool failed)
{
    if (!ranks->checker)
        return true;
    if (failed || ranks->launcher.rank == 0)
        kill(ranks->checker, failed ? FAILURE_SIGNAL : END_SIGNAL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(ranks->checker, &status, 0));
    ranks->checker = 0;
    if (status == 0 || (WIFEXITED(status) && WEXITSTATUS(status) == CONSOLE_FAILED))
        return status == 0;
    console_say("the process that reads rank %" PRIu32
                "'s input has failed, so items may be missing",
                ranks->launcher.rank);
    struct error said_enough;
    if (ranks->launcher.rank == 0)
        ranks_announce(ranks, &(struct buffer){0}, &said_enough);
    return false;
}
