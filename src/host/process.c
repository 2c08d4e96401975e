#include "host/process.h"

#include "base/file.h"
#include "host/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ENVIRONMENT_MAX_BYTES = 8 << 20,
    GRACE_MS = 200,
    /* A process in uninterruptible sleep outlives SIGKILL, and must not hold us for ever. */
    GIVE_UP_MS = 5000,
    KILLED_GROUP_MS = 1000,
    CHECK_MS = 5,
    LONGEST_PAUSE_MS = 20,
};

/* Fields of /proc/PID/stat, counted from the state, which follows the name. */
enum {
    FIELD_PARENT = 1,
    FIELD_GROUP = 2,
    FIELD_TERMINAL = 4,
    FIELD_FIRST_TIME = 11,
    FIELD_LAST_TIME = 14,
    FIELD_THREADS = 17,
    FIELD_START = 19,
    FIELD_IGNORED = 30
};

bool process_read(pid_t pid, struct process *process)
{
    char text[1024];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    const int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    const char *name = strchr(text, '(');
    char *cursor = strrchr(text, ')');
    errno = ESRCH;
    if (!name || !cursor || strlen(cursor) < 4)
        return false;
    *process = (struct process){.pid = pid};
    snprintf(process->name, sizeof process->name, "%.*s", (int)(cursor - name - 1), name + 1);
    const char state = cursor[2];
    cursor += 3;
    long long fields[FIELD_IGNORED + 1] = {0};
    for (size_t i = 1; i <= FIELD_IGNORED; i++)
        fields[i] = strtoll(cursor, &cursor, 10);
    process->parent = (pid_t)fields[FIELD_PARENT];
    process->group = (pid_t)fields[FIELD_GROUP];
    process->start_ticks = (uint64_t)fields[FIELD_START];
    process->terminal = (uint32_t)fields[FIELD_TERMINAL];
    for (size_t i = FIELD_FIRST_TIME; i <= FIELD_LAST_TIME; i++)
        process->cpu_ticks += (uint64_t)fields[i];
    process->ignored_signals = (uint32_t)fields[FIELD_IGNORED];
    process->stopped = state == 'T';
    process->busy = state == 'R' || state == 'D';
    /* A process whose first thread has ended looks dead while the others run. */
    process->zombie = state == 'Z' && fields[FIELD_THREADS] <= 1;
    return true;
}

bool process_read_list(pid_t pid, const char *name, struct words *list)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    struct buffer text = {0};
    const bool found = file_read_all(path, ENVIRONMENT_MAX_BYTES, &text);
    for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
        words_add(list, text.data + at);
    buffer_free(&text);
    return found;
}

char *process_read_link(pid_t pid, const char *name)
{
    char path[64], target[PATH_MAX] = "";
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    if (readlink(path, target, sizeof target - 1) <= 0)
        return NULL;
    char *replaced = strstr(target, " (deleted)"); /* as a program is by an upgrade */
    if (replaced)
        *replaced = '\0';
    return alloc_string(target);
}

bool process_has_variable(pid_t pid, const char *variable)
{
    struct words variables = {0};
    const bool found =
        process_read_list(pid, "environ", &variables) && words_contain(&variables, variable);
    words_free(&variables);
    return found;
}

bool process_any_prints_to(int fd)
{
    struct stat own, other;
    glob_t outputs;
    if (fstat(fd, &own) != 0 || glob("/proc/[0-9]*/fd/1", GLOB_NOSORT, NULL, &outputs) != 0)
        return false;
    bool found = false;
    for (size_t i = 0; !found && i < outputs.gl_pathc; i++)
        found = stat(outputs.gl_pathv[i], &other) == 0 && other.st_dev == own.st_dev &&
                other.st_ino == own.st_ino;
    globfree(&outputs);
    return found;
}

bool process_is_busy(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return false;
    bool busy = false;
    struct process thread;
    for (const struct dirent *entry; !busy && (entry = readdir(threads));) {
        const pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        busy = id > 0 && process_read(id, &thread) && thread.busy;
    }
    closedir(threads);
    return busy;
}

bool process_await(pid_t pid, uint64_t deadline_ms)
{
    for (uint32_t pause_ms = 1;; pause_ms = MIN(pause_ms + 1, LONGEST_PAUSE_MS)) {
        struct process process;
        if (process_read(pid, &process) ? process.zombie : errno == ENOENT || errno == ESRCH)
            return true;
        if (clock_steady_ms() >= deadline_ms)
            return false;
        clock_sleep_ms(pause_ms);
    }
}

void process_end_group(pid_t leader, uint64_t deadline_ms)
{
    if (!process_await(leader, deadline_ms)) {
        kill(-leader, SIGKILL);
        kill(leader, SIGKILL);
        /* One that sleeps in the kernel must not hold up the killing of others. */
        process_await(leader, deadline_ms + KILLED_GROUP_MS);
    }
    waitpid(leader, NULL, WNOHANG);
}

static bool reads_ended_pipe(pid_t pid, ino_t excepted)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/0", pid);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISFIFO(status.st_mode) || status.st_ino == excepted)
        return false;
    struct pollfd input = {.fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    const bool ended = poll(&input, 1, 0) > 0 && (input.revents & POLLHUP);
    file_close(&input.fd);
    return ended;
}

static bool skip_other_groups(const void *group, pid_t pid, struct process *process)
{
    *process = (struct process){.pid = pid};
    return getpgid(pid) != *(const pid_t *)group;
}

/* Of the marked processes. Frees the table. */
static bool has_filter(struct process_table *table, ino_t excepted)
{
    /* POSIX has a shell without job control ignore both in what it starts with &. */
    const uint32_t background = 1U << (SIGINT - 1) | 1U << (SIGQUIT - 1);
    bool found = false;
    for (size_t i = 0; i < table->count && !found; i++) {
        const struct process *process = &table->items[i];
        found = process->mark && (process->ignored_signals & background) != background &&
                reads_ended_pipe(process->pid, excepted);
    }
    process_table_free(table);
    return found;
}

bool process_group_has_filter(pid_t group, ino_t excepted)
{
    struct process_table table;
    process_table_reread(&table, skip_other_groups, &group);
    for (size_t i = 0; i < table.count; i++)
        table.items[i].mark = table.items[i].group == group;
    return has_filter(&table, excepted);
}

bool process_tree_has_filter(pid_t root, ino_t excepted)
{
    struct process_table table;
    process_table_read(&table);
    for (size_t i = 0; i < table.count; i++)
        table.items[i].mark = table.items[i].parent == root;
    process_table_inherit_marks(&table);
    return has_filter(&table, excepted);
}

static int compare_pids(const void *left, const void *right)
{
    return ((const struct process *)left)->pid - ((const struct process *)right)->pid;
}

bool process_table_read(struct process_table *table)
{
    return process_table_reread(table, NULL, NULL);
}

bool process_table_reread(struct process_table *table,
                          bool (*recall)(const void *context, pid_t pid, struct process *process),
                          const void *context)
{
    *table = (struct process_table){0};
    DIR *directory = opendir("/proc");
    if (!directory)
        return false;
    bool whole = true;
    size_t capacity = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 0)
            continue;
        if (table->count == capacity) {
            capacity = capacity ? capacity * 2 : 256;
            table->items = alloc_resize(table->items, capacity, sizeof *table->items);
        }
        struct process *process = &table->items[table->count];
        if ((recall && recall(context, pid, process)) || process_read(pid, process))
            table->count++;
        else if (errno == EMFILE || errno == ENFILE)
            whole = false;
    }
    closedir(directory);
    if (table->items)
        qsort(table->items, table->count, sizeof *table->items, compare_pids);
    return whole;
}

struct process *process_table_find(const struct process_table *table, pid_t pid)
{
    const struct process key = {.pid = pid};
    if (!table->items)
        return NULL;
    return bsearch(&key, table->items, table->count, sizeof key, compare_pids);
}

void process_table_inherit_marks(struct process_table *table)
{
    /* Children mostly follow their parents, so this takes two passes unless pids have wrapped. */
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < table->count; i++) {
            struct process *process = &table->items[i];
            const struct process *parent =
                process->mark ? NULL : process_table_find(table, process->parent);
            if (parent && parent->mark) {
                process->mark = parent->mark;
                changed = true;
            }
        }
    }
}

void process_table_free(struct process_table *table)
{
    free(table->items);
    *table = (struct process_table){0};
}

int process_signal_descendants(int signal)
{
    struct process_table table;
    const bool whole = process_table_read(&table);
    const pid_t self = getpid();
    for (size_t i = 0; i < table.count; i++)
        table.items[i].mark = table.items[i].parent == self;
    process_table_inherit_marks(&table);
    int count = 0;
    for (size_t i = 0; i < table.count; i++) {
        const struct process *process = &table.items[i];
        count += process->mark && !process->zombie && kill(process->pid, signal) == 0;
    }
    process_table_free(&table);
    return whole ? count : -1;
}

void process_end_descendants(void)
{
    const uint64_t start_ms = clock_steady_ms();
    if (process_signal_descendants(SIGTERM) != 0)
        process_signal_descendants(SIGCONT);
    /* A scan can miss a process that forks and exits under it, so two must come up empty. */
    for (int empty_scans = 0; empty_scans < 2 && clock_steady_ms() - start_ms < GIVE_UP_MS;) {
        const bool late = clock_steady_ms() - start_ms >= GRACE_MS;
        const bool empty = process_signal_descendants(late ? SIGKILL : 0) == 0;
        empty_scans = empty ? empty_scans + 1 : 0;
        if (!empty)
            clock_sleep_ms(CHECK_MS);
    }
}
