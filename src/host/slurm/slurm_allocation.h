/* Computes the part of this machine that a node may use: the cores, memory and GPUs that Slurm
 * has allocated, divided among the ranks that share the host. Outside Slurm it is the whole
 * machine. */
#pragma once

#include "base/words.h"

#include <stdint.h>

struct slurm_allocation_share {
    uint32_t place; /* from 0 */
    uint32_t count;
};

struct slurm_allocation {
    struct slurm_allocation_share host; /* among the ranks on this host */
    struct slurm_allocation_share cpus; /* among those of them that are bound to the same CPUs */
    struct slurm_allocation_share gpus; /* among those of them that see the same GPUs */
};

/* As srun's variables tell it; without them, the whole. */
struct slurm_allocation slurm_allocation_read(void);
/* At least one. */
uint32_t slurm_allocation_cpus(const struct slurm_allocation *allocation);
uint64_t slurm_allocation_memory_bytes(const struct slurm_allocation *allocation);
/* Appends this process's share of gpus_list(). Where nothing is known of the GPUs, each rank is
 * taken to have as many as the user has declared. */
void slurm_allocation_gpus(const struct slurm_allocation *allocation, uint64_t declared,
                           struct words *names);
