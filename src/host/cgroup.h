/* Reads the tightest CPU and memory limits on this process's control groups and their parents,
 * of either version, for machine.h. Each is UINT64_MAX when there is none. root is "", or a tree
 * that stands in for / in tests. */
#pragma once

#include <stdint.h>

/* Rounded up to whole cores. */
uint64_t cgroup_cpus(const char *root);
uint64_t cgroup_memory_bytes(const char *root);
/* What is left below a limit on memory, with cached files counted as free. */
uint64_t cgroup_spare_bytes(const char *root);
