#include "sim/cluster/user_tasks.h"

#include "base/hash.h"
#include "sim/cluster/user_flow.h"
#include "wire/amount.h"
#include "wire/proto.h"
#include "wire/range.h"

#include <string.h>
#include <sys/param.h>

struct args {
    uint8_t edition;
    uint8_t id[sizeof(uint64_t)];
};

struct sim_needs user_tasks_needs(const struct user *user, uint32_t kind)
{
    const struct sim_needs own = user->own_needs[kind];
    return (struct sim_needs){own.cpus ? own.cpus : user->cpus.amount,
                              own.memory ? own.memory : user->memory.amount,
                              own.gpus ? own.gpus : user->gpus.amount};
}

static uint64_t count_shares(uint64_t supply, uint64_t need)
{
    return need ? supply / need : NEVER;
}

uint64_t user_tasks_fit(const struct user *user, uint32_t kind, const struct computer *computer)
{
    const struct sim_needs needs = user_tasks_needs(user, kind);
    uint64_t fit = MIN(computer->slots, user->spec.max_slots ? user->spec.max_slots : NEVER);
    fit = MIN(fit, count_shares(computer->cpus, needs.cpus));
    fit = MIN(fit, count_shares(computer->memory, needs.memory));
    return MIN(fit, count_shares(computer->gpus, needs.gpus));
}

uint32_t user_tasks_tries(const struct user *user, const struct sim_task *sim_task)
{
    return sim_task->tries ? sim_task->tries : user->spec.tries;
}

bool user_tasks_is_ready(const struct user *user, const struct sim_task *sim_task)
{
    for (size_t i = 0; i < sim_task->after_count; i++)
        if (user->sim_tasks[sim_task->after[i] - 1].state != LEDGER_DONE)
            return false;
    return sim_task->stored && sim_task->state == LEDGER_WAITING;
}

/* Their sizes differ too, so that a range that is split in the wrong place shows. */
static ProtobufCBinaryData write_args(struct args *args, uint8_t edition, uint64_t id)
{
    args->edition = edition;
    memcpy(args->id, &id, sizeof id);
    return (ProtobufCBinaryData){sizeof *args - id % 4, (uint8_t *)args};
}

static uint64_t key_of(const struct user *user, uint64_t id)
{
    return user->spec.open ? hash_mix(id) : 0;
}

bool user_tasks_is_own(const struct user *user, const Wire__Task *task)
{
    if (task->id > user->sim_task_count || task->seq != task->id)
        return false;
    if (user->stage.feed != WIRE__STAGE__FEED__ITEMS)
        return true;
    struct args args;
    const ProtobufCBinaryData own =
        write_args(&args, task->args.len ? task->args.data[0] : 0, task->id);
    /* A call that has succeeded in a range keeps no spec. */
    const bool joined =
        !task->spec && user->spec.function && user->sim_tasks[task->id - 1].state == LEDGER_DONE;
    return own.len == task->args.len && memcmp(own.data, task->args.data, own.len) == 0 &&
           (joined || (task->spec ? task->spec->key : 0) == key_of(user, task->id));
}

static bool has_spec(const struct user *user, const struct sim_task *sim_task)
{
    return user->spec.open || sim_task->after_count || sim_task->kind || sim_task->tries ||
           sim_task->flow.exists;
}

static Wire__TaskSpec *new_spec(const struct user *user, const struct sim_task *sim_task)
{
    const struct sim_needs own = user->own_needs[sim_task->kind];
    Wire__Amount amounts[] = {
        {PROTOBUF_C_MESSAGE_INIT(&wire__amount__descriptor), AMOUNT_CPUS, own.cpus},
        {PROTOBUF_C_MESSAGE_INIT(&wire__amount__descriptor), AMOUNT_MEMORY, own.memory},
        {PROTOBUF_C_MESSAGE_INIT(&wire__amount__descriptor), AMOUNT_GPUS, own.gpus}};
    Wire__Amount *needs[COUNT_OF(amounts)];
    Wire__TaskSpec spec = WIRE__TASK_SPEC__INIT;
    spec.needs = needs;
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        if (amounts[i].amount)
            needs[spec.n_needs++] = &amounts[i];
    spec.tries = sim_task->tries;
    uint64_t after[SIM_TASK_MAX_AFTER];
    spec.after = after;
    for (uint32_t i = 0; i < sim_task->after_count; i++)
        if (sim_task->flow.reads[i] == SIM_TASK_READS_NOTHING)
            after[spec.n_after++] = sim_task->after[i];
    spec.key = key_of(user, sim_task->id);
    Wire__TaskSpec *copy = proto_copy(&spec);
    copy->flow = user_flow_new(user, sim_task);
    return copy;
}

/* How many tasks from that one on go as one, and at most that many. */
static uint32_t draw_count(const struct user *user, uint64_t id, uint64_t most)
{
    if (!user->range_size || has_spec(user, &user->sim_tasks[id - 1]))
        return 1;
    const uint64_t drawn = rng_between(&user->computer.sim->rng, 1, user->range_size);
    uint32_t count = 1;
    while (count < MIN(drawn, most) && !has_spec(user, &user->sim_tasks[id - 1 + count]))
        count++;
    return count;
}

static Wire__Task *new_task(const struct user *stage, uint64_t id, uint32_t count)
{
    Wire__Task *task = proto_new(&wire__task__descriptor);
    task->id = task->seq = id;
    task->attempt = 1;
    struct buffer packed = {0};
    for (uint32_t i = 0; i < count; i++) {
        struct args args;
        const ProtobufCBinaryData bytes = write_args(&args, stage->head->edition, id + i);
        range_add_args(&packed, bytes.data, bytes.len);
    }
    range_set_args(task, (ProtobufCBinaryData){packed.size, (uint8_t *)packed.data}, count);
    task->args.data = (uint8_t *)alloc_bytes(task->args.data, task->args.len);
    buffer_free(&packed);
    if (has_spec(stage, &stage->sim_tasks[id - 1]))
        task->spec = new_spec(stage, &stage->sim_tasks[id - 1]);
    if (stage->sends_files) {
        task->files = alloc_zeroed(1, sizeof(Wire__File *));
        task->files[task->n_files++] = sim_store_new_file(USER_INPUT_FILE, stage->spec.token, id);
    }
    return task;
}

Wire__Offer *user_tasks_offer(const struct user *stage, uint64_t last_task, uint64_t most)
{
    const uint64_t end = MIN(last_task + most, stage->sim_task_count);
    Wire__Offer *offer = proto_new(&wire__offer__descriptor);
    offer->seal = end == stage->sim_task_count;
    offer->total = offer->seal ? end : 0;
    offer->tasks = alloc_zeroed(end - last_task, sizeof(Wire__Task *));
    while (last_task < end) {
        const uint32_t count = draw_count(stage, last_task + 1, end - last_task);
        offer->tasks[offer->n_tasks++] = new_task(stage, last_task + 1, count);
        last_task += count;
    }
    return offer;
}
