#include "sim/cluster/user_flow.h"

#include "base/hash.h"
#include "wire/flow.h"
#include "wire/proto.h"

#include <string.h>

enum { RECIPES = 3 };

static Wire__Flow__Reuse draw_terms(struct rng *rng)
{
    if (!rng_one_in(rng, 4))
        return WIRE__FLOW__REUSE__ALLOWED;
    return (Wire__Flow__Reuse)rng_between(rng, 0, WIRE__FLOW__REUSE__CURRENT);
}

static void draw_task(struct rng *rng, const struct user *user, struct sim_task *sim_task)
{
    struct sim_task_flow *flow = &sim_task->flow;
    flow->exists = true;
    flow->terms = draw_terms(rng);
    flow->recipe = (uint8_t)rng_between(rng, 1, RECIPES);
    for (uint32_t i = 0; i < sim_task->after_count; i++) {
        const struct sim_task_flow *before = &user->sim_tasks[sim_task->after[i] - 1].flow;
        const bool has_file = user->gets_files && before->terms != WIRE__FLOW__REUSE__CURRENT;
        flow->reads[i] = (enum sim_task_reading)rng_between(
            rng, SIM_TASK_READS_NOTHING, has_file ? SIM_TASK_READS_FILE : SIM_TASK_READS_VALUE);
    }
}

void user_flow_draw(struct user *user)
{
    const struct sim *sim = user->computer.sim;
    struct rng rng = {hash_mix(sim->rng.state + 1)};
    if (!rng_one_in(&rng, 2))
        return;
    user->spec.keeps_results = true;
    const uint64_t one_in = rng_between(&rng, 1, 4);
    for (uint64_t i = 0; i < user->sim_task_count; i++)
        if (user->sim_tasks[i].after_count || rng_one_in(&rng, one_in))
            draw_task(&rng, user, &user->sim_tasks[i]);
}

Wire__Flow *user_flow_new(const struct user *user, const struct sim_task *sim_task)
{
    if (!sim_task->flow.exists)
        return NULL;
    Wire__Input inputs[SIM_TASK_MAX_AFTER], *pointers[SIM_TASK_MAX_AFTER];
    Wire__Flow flow = WIRE__FLOW__INIT;
    flow.inputs = pointers;
    for (uint32_t i = 0; i < sim_task->after_count; i++) {
        inputs[i] = (Wire__Input)WIRE__INPUT__INIT;
        inputs[i].task = sim_task->after[i];
        inputs[i].name = sim_task->flow.reads[i] == SIM_TASK_READS_FILE ? SIM_STORE_FILE_NAME : "";
        if (sim_task->flow.reads[i] != SIM_TASK_READS_NOTHING)
            pointers[flow.n_inputs++] = &inputs[i];
    }
    flow.outputs = (char *[]){SIM_STORE_FILE_NAME};
    flow.n_outputs = user->gets_files;
    flow.reuse = sim_task->flow.terms;
    flow.recipe = (ProtobufCBinaryData){1, proto_borrow(&sim_task->flow.recipe)};
    return proto_copy(&flow);
}

uint64_t user_flow_value_of(const Wire__Output *output)
{
    uint64_t run = 0;
    if (output && (output->blob || output->data.len >= sizeof run))
        memcpy(&run, output->blob ? output->blob->hash.data : output->data.data, sizeof run);
    return run;
}

uint64_t user_flow_values_given(const Wire__Task *task)
{
    uint64_t values = HASH_START;
    for (size_t i = 0; i < flow_count_inputs(task); i++)
        if (flow_of(task)->inputs[i]->value)
            values = hash_mix(values + user_flow_value_of(flow_of(task)->inputs[i]->value));
    return values;
}

uint64_t user_flow_values_due(const struct user *user, const struct sim_task *sim_task)
{
    uint64_t values = HASH_START;
    for (uint32_t i = 0; i < sim_task->after_count; i++)
        if (sim_task->flow.reads[i] == SIM_TASK_READS_VALUE)
            values = hash_mix(values + user->sim_tasks[sim_task->after[i] - 1].value);
    return values;
}
