#include "api/job_task.h"

#include "wire/amount.h"
#include "wire/args.h"
#include "wire/message.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <inttypes.h>
#include <string.h>

enum { KINDS_OF_NEED = 3 };

static bool check(const struct muster_task *task, uint64_t id, struct error *error)
{
    if (!task->command == !task->values)
        return fail(error, "a task needs either a command or values");
    if (task->command && (!task->command[0] || !task->command[0][0]))
        return fail(error, "a task's command is empty");
    if (task->cpus != 0 && !(task->cpus * AMOUNT_PER_CPU >= 0.5 && task->cpus <= AMOUNT_MAX_CPUS))
        return fail(error, "%g is not a number of cores from 0.001 to %d", task->cpus,
                    AMOUNT_MAX_CPUS);
    for (size_t i = 0; i < task->after_count; i++)
        if (task->after[i] < 1 || (uint64_t)task->after[i] >= id)
            return fail(error, "the job has no task %" PRId64 " for this one to come after",
                        task->after[i]);
    return true;
}

static void add_need(Wire__TaskSpec *spec, Wire__Amount *needs, const char *name, uint64_t amount)
{
    if (!amount)
        return;
    Wire__Amount *need = &needs[spec->n_needs];
    *need = (Wire__Amount)WIRE__AMOUNT__INIT;
    need->name = proto_borrow(name);
    need->amount = amount;
    spec->needs[spec->n_needs++] = need;
}

bool job_task_pack(const struct muster_task *task, uint64_t id, struct buffer *scratch,
                   struct buffer *frames, struct error *error)
{
    if (!check(task, id, error))
        return false;
    const char *const *words = task->command ? task->command : task->values;
    size_t count = 0;
    for (buffer_clear(scratch); words[count]; count++)
        args_add(scratch, words[count], strlen(words[count]), count == 0);

    Wire__Amount needs[KINDS_OF_NEED], *pointers[KINDS_OF_NEED];
    Wire__TaskSpec spec = WIRE__TASK_SPEC__INIT;
    spec.command = proto_borrow(task->command);
    spec.n_command = task->command ? count : 0;
    spec.tries = task->tries;
    spec.after = proto_borrow(task->after);
    spec.n_after = task->after_count;
    spec.needs = pointers;
    add_need(&spec, needs, AMOUNT_CPUS, (uint64_t)(task->cpus * AMOUNT_PER_CPU + 0.5));
    add_need(&spec, needs, AMOUNT_MEMORY, task->memory_bytes);
    add_need(&spec, needs, AMOUNT_GPUS, task->gpus);

    Wire__Task whole = WIRE__TASK__INIT;
    whole.args = (ProtobufCBinaryData){scratch->size, (uint8_t *)scratch->data};
    /* With no spec, a call may travel in a range. */
    whole.spec = spec.n_command || spec.tries || spec.n_after || spec.n_needs ? &spec : NULL;
    Wire__Offer offer = WIRE__OFFER__INIT;
    offer.tasks = (Wire__Task *[]){&whole};
    offer.n_tasks = 1;
    const size_t start = frames->size;
    proto_pack_frame(MESSAGE(OFFER, offer, &offer), frames);
    if (frames->size - start <= VALIDATE_MAX_TASK_BYTES)
        return true;
    buffer_resize(frames, start);
    return fail(error, "a task's words and predecessors pass %d bytes", VALIDATE_MAX_TASK_BYTES);
}
