#include "sim/trials/job_mix.h"

#include "base/alloc.h"
#include "sim/rng.h"

#include <stdlib.h>
#include <sys/param.h>

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define MINUTE_US UINT64_C(60000000)

enum {
    TASKS_PER_NODE = 8, /* on average, which fill the pool about four times */
    WIDE_CPUS = 8,
};

static const struct replay_shape shapes[] = {
    {8, 32 * GIB}, {4, 16 * GIB}, {4, 8 * GIB}, {2, 8 * GIB}};

static uint32_t draw_cpus(struct rng *rng)
{
    static const uint32_t choices[] = {0, 0, 0, 1, 1, 1, 2, 2, 4, 4};
    return rng_one_in(rng, 20) ? WIDE_CPUS : choices[rng_between(rng, 0, COUNT_OF(choices) - 1)];
}

static struct replay_job draw_job(struct rng *rng, uint64_t task_count)
{
    struct replay_job job = {.task_count = task_count, .cpus = draw_cpus(rng)};
    job.priority = rng_one_in(rng, 4) ? (int32_t)rng_between(rng, 0, 10) - 5 : 0;
    if (!rng_one_in(rng, 4))
        job.memory_bytes = MAX(job.cpus, 1) * rng_between(rng, 1, 30) * 100 * MIB;
    const uint64_t mean_us = (1 + rng_scale(rng, 59)) * MINUTE_US;
    job.runtimes_us = alloc_zeroed(task_count, sizeof *job.runtimes_us);
    for (uint64_t i = 0; i < task_count; i++)
        job.runtimes_us[i] = rng_between(rng, mean_us / 2, mean_us * 3 / 2);
    return job;
}

void job_mix_draw(struct replay_plan *plan, uint64_t seed)
{
    struct rng rng = {seed};
    plan->shapes = shapes;
    plan->shape_count = COUNT_OF(shapes);
    plan->jobs = alloc_zeroed(plan->job_count, sizeof *plan->jobs);
    uint64_t *weights = alloc_zeroed(plan->job_count, sizeof *weights), total = 0;
    for (size_t i = 0; i < plan->job_count; i++)
        total += weights[i] = 1 + rng_scale(&rng, 999);
    for (size_t i = 0; i < plan->job_count; i++)
        plan->jobs[i] = draw_job(&rng, MAX(weights[i] * plan->nodes * TASKS_PER_NODE / total, 1));
    free(weights);
}

void job_mix_free(struct replay_plan *plan)
{
    for (size_t i = 0; i < plan->job_count; i++)
        free(plan->jobs[i].runtimes_us);
    free(plan->jobs);
}
