#include "host/task_cgroup.h"

#include "base/file.h"
#include "base/text.h"
#include "host/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { FILE_MAX_BYTES = 1 << 20 };

#define NODE_GROUP "node"
#define TASK_PREFIX "task-"

/* An unreadable file gives "". */
static char *read_text(const char *directory, const char *name)
{
    char *path = alloc_format("%s/%s", directory, name);
    struct buffer text = {0};
    file_read_all(path, FILE_MAX_BYTES, &text);
    free(path);
    return buffer_take(&text);
}

static bool write_text(const char *directory, const char *name, const char *text)
{
    char *path = alloc_format("%s/%s", directory, name);
    const bool written = file_create(path, O_TRUNC, 0644, text, strlen(text));
    free(path);
    return written;
}

static char *find_own_group(const char *root)
{
    char *groups = read_text(root, "proc/self/cgroup"), *directory = NULL, *lines = groups;
    for (const char *line; !directory && (line = strsep(&lines, "\n"));)
        if (text_begins(line, "0::"))
            directory = alloc_format("%s/sys/fs/cgroup%s", root, line + strlen("0::"));
    free(groups);
    return directory;
}

/* Being writable is not enough: systemd stops a whole service for a kill in an undelegated group.
 */
static bool is_delegated(const char *directory)
{
    char mark = 0;
    if (getxattr(directory, "user.delegate", &mark, 1) != 1)
        getxattr(directory, "trusted.delegate", &mark, 1);
    char *controllers = read_text(directory, "cgroup.controllers");
    const bool has_memory = strstr(controllers, "memory");
    free(controllers);
    return mark == '1' && has_memory;
}

/* One that has gone is in nobody's way. */
static bool descends_from(pid_t pid, pid_t ancestor)
{
    for (struct process process; pid > 0 && pid != ancestor; pid = process.parent)
        if (!process_read(pid, &process))
            return true;
    return pid == ancestor;
}

static bool move_processes(const char *parent, pid_t node)
{
    char *list = read_text(parent, "cgroup.procs"), *cursor = list;
    bool are_ours = true;
    while (are_ours && strchr(cursor + strspn(cursor, "\n"), '\n'))
        are_ours = descends_from((pid_t)strtol(cursor, &cursor, 10), node);
    char *group = alloc_format("%s/" NODE_GROUP, parent);
    const bool made = are_ours && file_make_directories(group, 0755);
    cursor = list;
    for (const char *pid; made && (pid = strsep(&cursor, "\n")) && *pid;)
        write_text(group, "cgroup.procs", pid);
    free(group);
    free(list);
    return made;
}

char *task_cgroup_open_parent(const char *root, pid_t node)
{
    enum { ROUNDS = 8 }; /* since a task that runs may start a process behind the move */
    char *parent = find_own_group(root);
    for (int round = 0;
         round < ROUNDS && parent && is_delegated(parent) && move_processes(parent, node); round++)
        if (write_text(parent, "cgroup.subtree_control", "+memory"))
            return parent;
    free(parent);
    return NULL;
}

static char *group_of(const char *parent, uint64_t id)
{
    return alloc_format("%s/" TASK_PREFIX "%" PRIu64, parent, id);
}

int task_cgroup_make(const char *parent, uint64_t id, uint64_t limit_bytes)
{
    char *group = group_of(parent, id), *entry = alloc_format("%s/cgroup.procs", group);
    char limit[24];
    snprintf(limit, sizeof limit, "%" PRIu64, limit_bytes);
    const bool made = file_make_directories(group, 0755) &&
                      write_text(group, "memory.max", limit) &&
                      write_text(group, "memory.oom.group", "1");
    if (made) /* a kernel without swap has no such file */
        write_text(group, "memory.swap.max", "0");
    const int fd = made ? open(entry, O_WRONLY | O_CLOEXEC) : -1;
    free(entry);
    free(group);
    return fd;
}

bool task_cgroup_end(const char *parent, uint64_t id)
{
    char *group = group_of(parent, id), *events = read_text(group, "memory.events");
    /* The second alone also counts kills for the whole machine's sake. */
    const bool killed =
        text_number_after(events, "\noom ") && text_number_after(events, "\noom_kill ");
    rmdir(group);
    free(events);
    free(group);
    return killed;
}

void task_cgroup_sweep(const char *parent, const struct map *kept)
{
    DIR *groups = opendir(parent);
    if (!groups)
        return;
    for (const struct dirent *entry; (entry = readdir(groups));)
        if (text_begins(entry->d_name, TASK_PREFIX) &&
            !map_get(kept, strtoull(entry->d_name + strlen(TASK_PREFIX), NULL, 10)))
            unlinkat(dirfd(groups), entry->d_name, AT_REMOVEDIR);
    closedir(groups);
}
