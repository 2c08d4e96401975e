/* Gives each task that has a limit on its memory a control group of its own, in which the kernel
 * enforces that. It takes a group of version 2 that is marked as delegated, as by systemd's
 * Delegate=, and has no other programs in it. The guardian calls it. */
#pragma once

#include "base/map.h"

#include <stdbool.h>
#include <sys/types.h>

/* Moves the node and its descendants out of the way, since a group with children can have no
 * processes. Returns the group's directory, which the caller frees and passes to the other
 * functions, or NULL if there is none to use. root is as in cgroup.h. */
char *task_cgroup_open_parent(const char *root, pid_t node);
/* Returns a descriptor to which a process writes "0" to enter the group, or -1. */
int task_cgroup_make(const char *parent, uint64_t id, uint64_t limit_bytes);
/* Removes the group if it is empty. Returns whether the kernel has killed it at its limit. */
bool task_cgroup_end(const char *parent, uint64_t id);
/* Removes the groups that have fallen empty since, apart from those whose ids are in the map. */
void task_cgroup_sweep(const char *parent, const struct map *kept);
