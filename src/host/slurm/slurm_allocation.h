/* The part of this machine that is this process's to use: what Slurm has allocated, divided among
 * the ranks that share it. */
#pragma once

#include "base/words.h"

#include <stdint.h>

struct allotment_share {
    uint32_t place; /* from 0 */
    uint32_t count;
};

struct allotment {
    struct allotment_share host; /* among the ranks on this host */
    struct allotment_share cpus; /* among those of them that are bound to the same CPUs */
    struct allotment_share gpus; /* among those of them that see the same GPUs */
};

/* As srun's variables tell it; without them, the whole. */
struct allotment allotment_read(void);
/* At least one. */
uint32_t allotment_cpus(const struct allotment *allotment);
uint64_t allotment_memory_bytes(const struct allotment *allotment);
/* Appends this process's share of gpus_list(). Where nothing is known of the GPUs, each rank is
 * taken to have as many as the user has declared. */
void allotment_gpus(const struct allotment *allotment, uint64_t declared, struct words *names);
