/* Says what this machine has, as far as this process may use it: cores, memory, load, shell and
 * name. Nodes call it to size themselves, and the worker to check --load and --memfree. */
#pragma once

#include <stdint.h>

enum { MACHINE_MAX_CPUS = 8192 };

/* The CPUs on which this thread may run. Bit N is for CPU N. */
struct machine_mask {
    uint64_t bits[MACHINE_MAX_CPUS / 64];
};

/* Returns how many there are, or 0 if it cannot tell. */
uint32_t machine_read_mask(struct machine_mask *mask);
/* Within the CPU mask and any cgroup quota; at least 1. */
uint32_t machine_cpus(void);
enum machine_unit { MACHINE_THREADS, MACHINE_CORES, MACHINE_SOCKETS };
/* The same, counting the physical cores or the sockets that those belong to. */
uint32_t machine_count(enum machine_unit unit);
uint64_t machine_memory_bytes(void);
uint64_t machine_free_bytes(void);
/* Threads that want a core now, apart from the caller. Unlike a load average, it does not lag. */
uint32_t machine_load(void);
/* The shell that commands are written for. The caller frees it. */
char *machine_calling_shell(void);
/* What to run in place of another machine's shell, whose path does not exist here: the name to look
 * for on PATH, or /bin/sh for a shell that speaks only POSIX's language. */
const char *machine_shell_by_name(const char *path);
/* The absolute path of a program on PATH, for the caller to free; or NULL. */
char *machine_find_program(const char *name);
/* The caller frees it. */
char *machine_name(void);
