#include "core/coordinator/schedule/joined_range.h"

#include "base/alloc.h"
#include "wire/amount.h"
#include "wire/proto.h"
#include "wire/range.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

bool joined_range_admits(const Wire__Task *task)
{
    return task->spec && !task->spec->n_command && !task->spec->tries && !task->spec->flow &&
           task->attempt == 1 && !task->n_failed_on && !task->trouble[0] && !task->replaces &&
           !task->n_files && !task->n_input && !task->input_blob && !task->input_data.len;
}

static bool needs_alike(const Wire__TaskSpec *one, const Wire__TaskSpec *other)
{
    if (one->n_needs != other->n_needs)
        return false;
    for (size_t i = 0; i < one->n_needs; i++) {
        const Wire__Amount *need = one->needs[i];
        if (strcmp(need->name, other->needs[i]->name) != 0 ||
            (need->amount != other->needs[i]->amount && strcmp(need->name, AMOUNT_MEMORY) != 0))
            return false;
    }
    return true;
}

bool joined_range_continues(const Wire__Task *last, const Wire__Task *task)
{
    return task->id == last->id + 1 && task->seq == last->seq + 1 && joined_range_admits(task) &&
           task->failures == last->failures && task->losses == last->losses &&
           needs_alike(last->spec, task->spec);
}

static void set_memory(Wire__TaskSpec *spec, uint64_t bytes)
{
    Wire__Amount *memory = amount_find(spec->needs, spec->n_needs, AMOUNT_MEMORY);
    if (memory)
        memory->amount = bytes;
}

Wire__Task *joined_range_make(struct deque *tasks)
{
    assert(tasks->count && tasks->count <= RANGE_MAX_TASKS);
    if (tasks->count == 1)
        return deque_pop_front(tasks);
    Wire__Task *range = deque_at(tasks, 0);
    Wire__TaskSpec *spec = range->spec;
    spec->first_joined = range->id;
    spec->memory = alloc_resize(NULL, tasks->count, sizeof *spec->memory);
    struct buffer args = {0};
    uint64_t most = 0;
    for (Wire__Task *task; (task = deque_pop_front(tasks));) {
        const uint64_t bytes = amount_of(task->spec->needs, task->spec->n_needs, AMOUNT_MEMORY);
        spec->memory[spec->n_memory++] = bytes;
        most = MAX(most, bytes);
        range_add_args(&args, task->args.data, task->args.len);
        if (task != range)
            proto_free(task);
    }
    set_memory(spec, most);
    free(range->args.data);
    range_set_args(range, (ProtobufCBinaryData){args.size, (uint8_t *)args.data},
                   (uint32_t)spec->n_memory);
    return range;
}

void joined_range_dissolve(Wire__Task *range, struct deque *tasks)
{
    const Wire__TaskSpec *whole = range->spec;
    Wire__TaskSpec spec = WIRE__TASK_SPEC__INIT;
    spec.needs = whole->needs;
    spec.n_needs = whole->n_needs;
    struct range_reader reader;
    for (range_open(&reader, range, NULL); range_next(&reader);) {
        assert(reader.task.id - whole->first_joined < whole->n_memory);
        set_memory(&spec, whole->memory[reader.task.id - whole->first_joined]);
        reader.task.spec = &spec;
        deque_push_back(tasks, proto_copy(&reader.task));
    }
    proto_free(range);
}
