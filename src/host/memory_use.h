/* Reads how much memory the machine has left, and how much a process uses. Pages that the kernel
 * can drop and read again from a file count as free, and not as used. */
#pragma once

#include "wire/guardian.pb-c.h"

#include <stdbool.h>
#include <sys/types.h>

/* Fills in the sample's three figures of the machine. limit_bytes is from cgroup_memory_bytes(). */
void memory_use_read_machine(uint64_t limit_bytes, Wire__MemorySample *sample);
/* How many processes the kernel has killed for want of memory, in any cgroup, since it started. */
uint64_t memory_use_count_kills(void);
/* Resident or swapped out; 0 if the process has gone. With divided, a page that several processes
 * share is divided among them, which takes the kernel about 10 ms for each gigabyte. */
uint64_t memory_use_of_process(pid_t pid, bool divided);
