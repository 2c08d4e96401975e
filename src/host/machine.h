/* What this machine has, as far as this process may use it. */
#pragma once

#include "base/words.h"

#include <stdint.h>

/* Within the CPU mask and any cgroup quota; at least 1. */
uint32_t machine_cpus(void);
uint64_t machine_memory_bytes(void);
uint64_t machine_free_bytes(void);
/* Threads that want a core now, apart from the caller. Unlike a load average, it does not lag. */
uint32_t machine_load(void);
/* Appends the names of the GPUs, as CUDA_VISIBLE_DEVICES takes them. */
void machine_gpus(struct words *names);
/* The shell that commands are written for. The caller frees it. */
char *machine_calling_shell(void);
/* The caller frees it. */
char *machine_name(void);
