#include "core/coordinator/schedule/placement.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/member.h"
#include "wire/amount.h"

#include <sys/param.h>

static uint64_t supply_of(const struct member *member, const char *name)
{
    return amount_of(member->hello->resources, member->hello->n_resources, name);
}

size_t placement_fit(const struct member *member, const Wire__Job *spec)
{
    uint64_t tasks =
        spec->max_slots ? MIN(spec->max_slots, member->hello->slots) : member->hello->slots;
    for (size_t i = 0; i < spec->n_needs; i++)
        if (spec->needs[i]->amount)
            tasks = MIN(tasks, supply_of(member, spec->needs[i]->name) / spec->needs[i]->amount);
    for (size_t i = 0; i < spec->n_abilities; i++)
        if (!member_has_ability(member, spec->abilities[i]))
            return 0;
    return tasks;
}

bool placement_has_resources(const struct coordinator *coordinator, const struct member *member,
                             const Wire__Job *spec, size_t tasks)
{
    for (size_t i = 0; i < spec->n_needs; i++) {
        const char *name = spec->needs[i]->name;
        uint64_t wanted = tasks * spec->needs[i]->amount;
        for (size_t k = 0; k < coordinator->jobs.count; k++) {
            const struct job *job = deque_at(&coordinator->jobs, k);
            const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
            if (job_worker)
                wanted +=
                    job_worker->borrowed * amount_of(job->spec->needs, job->spec->n_needs, name);
        }
        if (wanted > supply_of(member, name))
            return false;
    }
    return true;
}
