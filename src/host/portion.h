/* The part of this machine that is this process's to use: what Slurm has allocated, divided among
 * the ranks that share it. */
#pragma once

#include "base/words.h"

#include <stdint.h>

struct portion_share {
    uint32_t place; /* from 0 */
    uint32_t count;
};

struct portion {
    struct portion_share host; /* among the ranks on this host */
    struct portion_share cpus; /* among those of them that are bound to the same CPUs */
    struct portion_share gpus; /* among those of them that see the same GPUs */
};

/* As srun's variables tell it; without them, the whole. */
struct portion portion_read(void);
/* At least one. */
uint32_t portion_cpus(const struct portion *portion);
uint64_t portion_memory_bytes(const struct portion *portion);
/* As machine_gpus(). */
void portion_gpus(const struct portion *portion, struct words *names);
