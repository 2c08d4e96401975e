#include "spec/plan/capacity.h"

#include "base/console.h"
#include "base/hash.h"
#include "host/clock.h"
#include "host/gpus.h"
#include "host/machine.h"
#include "job/toolchain.h"
#include "wire/amount.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

static Wire__Amount *resource(Wire__Hello *hello, const char *name, uint64_t unless_declared)
{
    Wire__Amount *amount = amount_find(hello->resources, hello->n_resources, name);
    if (amount)
        return amount;
    amount = hello->resources[hello->n_resources++] = proto_new(&wire__amount__descriptor);
    amount->name = alloc_string(name);
    amount->amount = unless_declared;
    return amount;
}

static void count_gpus(Wire__Hello *hello, const struct slurm_allocation *slurm_allocation,
                       struct words *names)
{
    const uint64_t declared = amount_of(hello->resources, hello->n_resources, AMOUNT_GPUS);
    slurm_allocation_gpus(slurm_allocation, MIN(declared, AMOUNT_MAX_GPUS), names);
    if (declared > names->count && names->count < AMOUNT_MAX_GPUS)
        console_say("--have gpus=%" PRIu64 ": %s may use only %zu, going by %s", declared,
                    hello->name, names->count, gpus_variable() ? gpus_variable() : "/dev");
    Wire__Amount *gpus = resource(hello, AMOUNT_GPUS, names->count);
    gpus->amount = MIN(MIN(gpus->amount, names->count), AMOUNT_MAX_GPUS);
}

Wire__Hello *capacity_describe(const char *name, Wire__Amount *const *have, size_t have_count,
                               const struct slurm_allocation *slurm_allocation, struct words *gpus)
{
    enum { FOUND_RESOURCES = 3 };
    Wire__Hello *hello = proto_new(&wire__hello__descriptor);
    const struct slurm_allocation own =
        slurm_allocation ? *slurm_allocation : slurm_allocation_read();
    struct utsname system;
    uname(&system);
    hello->name = name ? alloc_string(name) : machine_name();
    hello->version = alloc_string(MUSTER_VERSION);
    hello->architecture = alloc_string(system.machine);
    const char *account = getenv("USER") ? getenv("USER") : getenv("LOGNAME"); /* as under cron */
    if (account)
        hello->account = alloc_bytes(account, strnlen(account, VALIDATE_MAX_NAME_BYTES));
    hello->machine = hash_add(HASH_START, system.nodename, strlen(system.nodename));
    hello->incarnation = clock_unix_us() ^ (uint64_t)getpid() << 40;
    hello->resources = alloc_zeroed(have_count + FOUND_RESOURCES, sizeof(Wire__Amount *));
    for (size_t i = 0; i < have_count; i++)
        resource(hello, have[i]->name, have[i]->amount);
    const uint64_t cpus =
        resource(hello, AMOUNT_CPUS, (uint64_t)slurm_allocation_cpus(&own) * AMOUNT_PER_CPU)
            ->amount;
    hello->slots = (uint32_t)MAX(MIN(howmany(cpus, AMOUNT_PER_CPU), VALIDATE_MAX_SLOTS), 1);
    hello->declares_memory = amount_of(have, have_count, AMOUNT_MEMORY) > 0;
    resource(hello, AMOUNT_MEMORY, slurm_allocation_memory_bytes(&own));
    count_gpus(hello, &own, gpus);
    struct words abilities = {0};
    toolchain_list_abilities(&abilities);
    hello->abilities = abilities.items;
    hello->n_abilities = abilities.count;
    return hello;
}
