#include "host/slurm/slurm_allocation.h"

#include "base/alloc.h"
#include "host/gpus.h"
#include "host/machine.h"
#include "host/slurm/launcher.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* From a list such as 4(x2),3, which gives nodes 0 and 1 four tasks each. */
static uint32_t tasks_on_node(const char *list, uint64_t node)
{
    for (char *end;; list = end + 1) {
        const uint64_t tasks = strtoull(list, &end, 10);
        const uint64_t repeats = strncmp(end, "(x", 2) == 0 ? strtoull(end + 2, &end, 10) : 1;
        if (node < repeats)
            return (uint32_t)MIN(tasks, UINT32_MAX);
        node -= repeats;
        if (!(end = strchr(end, ',')))
            return 0;
    }
}

struct slurm_allocation slurm_allocation_read(void)
{
    struct slurm_allocation allocation = {{0, 1}, {0, 1}, {0, 1}};
    const char *list = getenv("SLURM_STEP_TASKS_PER_NODE");
    if (!list || !launcher_is_in_step())
        return allocation;
    const struct slurm_allocation_share host = {
        launcher_number("SLURM_LOCALID"), tasks_on_node(list, launcher_number("SLURM_NODEID"))};
    if (host.place >= host.count)
        return allocation;
    allocation.host = host;
    /* With --gpus-per-task and its kin, Slurm has dealt them out already. */
    struct words visible = {0};
    gpus_list(&visible);
    if (visible.count >= launcher_number("SLURM_GPUS_ON_NODE"))
        allocation.gpus = host;
    words_free(&visible);
    return allocation;
}

/* The first places get what does not divide. */
static uint64_t divide(uint64_t whole, struct slurm_allocation_share share)
{
    return whole / share.count + (share.place < whole % share.count);
}

/* A limit of 0 is none. */
static uint64_t limited(uint64_t amount, uint64_t limit)
{
    return limit ? MIN(amount, limit) : amount;
}

uint32_t slurm_allocation_cpus(const struct slurm_allocation *allocation)
{
    uint64_t cpus = divide(machine_cpus(), allocation->cpus);
    const uint32_t allocated = launcher_number("SLURM_CPUS_ON_NODE");
    if (allocated)
        cpus = MIN(cpus, divide(allocated, allocation->host));
    /* A batch script is no task: it has the CPUs of all the tasks on its node. */
    if (launcher_is_in_step())
        cpus = limited(cpus, launcher_number("SLURM_CPUS_PER_TASK"));
    return (uint32_t)MAX(cpus, 1);
}

uint64_t slurm_allocation_memory_bytes(const struct slurm_allocation *allocation)
{
    const uint64_t for_node_mb = launcher_number("SLURM_MEM_PER_NODE");
    const uint64_t for_cpus_mb =
        (uint64_t)launcher_number("SLURM_MEM_PER_CPU") * launcher_number("SLURM_CPUS_ON_NODE");
    const uint64_t allocated_bytes = (for_node_mb ? for_node_mb : for_cpus_mb) << 20;
    return limited(machine_memory_bytes(), allocated_bytes) / allocation->host.count;
}

void slurm_allocation_gpus(const struct slurm_allocation *allocation, uint64_t declared,
                           struct words *names)
{
    struct words all = {0};
    /* Slurm names the GPUs that it allocates. Any others belong to other jobs. */
    if (gpus_variable() || !getenv("SLURM_JOB_ID"))
        gpus_list(&all);
    if (!gpus_variable() && !all.count)
        while (all.count < declared * allocation->gpus.count)
            words_adopt(&all, alloc_format("%zu", all.count));
    for (size_t i = allocation->gpus.place; i < all.count; i += allocation->gpus.count)
        words_add(names, all.items[i]);
    words_free(&all);
}
