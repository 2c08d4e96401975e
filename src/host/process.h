/* Reads processes from /proc, and finds and signals trees of them. The guardian uses it to end
 * all of a task, and the idle probes to tell our work from the owner's. A table is a snapshot,
 * so a process in it may have ended since. */
#pragma once

#include "base/words.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct process {
    pid_t pid;
    pid_t parent;
    pid_t group;
    uint64_t start_ticks; /* tells it from a later process with the same pid */
    uint64_t cpu_ticks;   /* with those of the children that it has waited for */
    dev_t terminal;       /* that controls it, or 0 */
    bool stopped;
    bool busy; /* it runs, waits for a CPU or waits briefly in the kernel */
    bool zombie;
    uint32_t ignored_signals; /* bit N - 1 is for signal N */
    char name[16];
    uint64_t mark; /* the caller's; 0 in a fresh table */
};

struct process_table {
    struct process *items; /* by pid */
    size_t count;
};

bool process_read(pid_t pid, struct process *process);
/* Adds the words of its "cmdline" or "environ". False, with errno set, on failure. */
bool process_read_list(pid_t pid, const char *name, struct words *list);
/* The path of its "exe" or "cwd", for the caller to free; or NULL, with errno set. */
char *process_read_link(pid_t pid, const char *name);
/* Whether the process began with this NAME=value in its environment. */
bool process_has_variable(pid_t pid, const char *variable);
/* Whether some process has that pipe as its standard output. */
bool process_any_prints_to(int fd);
/* Whether any of its threads is busy. */
bool process_is_busy(pid_t pid);
/* Waits until the process, which need not be a child, has ended. It reaps nothing, and returns
 * false if the deadline on clock_steady_ms() comes first. */
bool process_await(pid_t pid, uint64_t deadline_ms);
/* Waits as process_await() does for a child that leads a group, then kills the group if need be,
 * and reaps the child. */
void process_end_group(pid_t leader, uint64_t deadline_ms);
/* Whether the group has a filter that is finishing its input, as `>(sort)` is after its shell has
 * gone: a process that reads a pipe which nobody can write to any more. One that a shell started
 * with & does not count, nor does a reader of the pipe with the excepted inode. */
bool process_group_has_filter(pid_t group, ino_t excepted);
/* Likewise for the descendants of a process. */
bool process_tree_has_filter(pid_t root, ino_t excepted);

/* False when it could not see every process, for want of a descriptor. */
bool process_table_read(struct process_table *table);
/* Likewise, but a process that recall() fills in is not read. */
bool process_table_reread(struct process_table *table,
                          bool (*recall)(const void *context, pid_t pid, struct process *process),
                          const void *context);
struct process *process_table_find(const struct process_table *table, pid_t pid);
/* Gives each unmarked process the mark of its nearest marked ancestor. */
void process_table_inherit_marks(struct process_table *table);
void process_table_free(struct process_table *table);

/* Returns how many live descendants of this process it signalled, or -1 if it cannot tell. */
int process_signal_descendants(int signal);
/* Sends them SIGTERM, and after a short grace SIGKILL (promise 6). */
void process_end_descendants(void);
