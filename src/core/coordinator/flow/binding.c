#include "core/coordinator/flow/binding.h"

#include "core/coordinator/flow/locality.h"
#include "wire/flow.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <inttypes.h>
#include <stdlib.h>

static void mark(Wire__Blob *blob, const Wire__Result *result)
{
    if (blob)
        blob->origin = blob->size >= LOCALITY_LEAST_BYTES ? result->node : 0;
}

static void bind_value(Wire__Input *input, const Wire__Result *result)
{
    input->value = result->out ? proto_copy(result->out) : proto_new(&wire__output__descriptor);
    mark(input->value->blob, result);
}

/* The name goes, since the files have it. */
static bool bind_files(Wire__Input *input, const Wire__Result *result, struct error *error)
{
    size_t count;
    Wire__File *const *files = recent_results_find_files(result, input->name, &count);
    if (!count)
        return fail(error, "its input %s is not among the outputs of task %" PRIu64, input->name,
                    input->task);
    input->files = alloc_zeroed(count, sizeof(Wire__File *));
    for (; input->n_files < count; input->n_files++) {
        input->files[input->n_files] = proto_copy(files[input->n_files]);
        mark(input->files[input->n_files]->blob, result);
    }
    input->name[0] = '\0';
    return true;
}

static bool bind_input(Wire__Input *input, const Wire__Result *result, struct error *error)
{
    if (result->exit_code)
        return fail(error, "the result of task %" PRIu64 ", which it reads, has not been kept",
                    input->task);
    if (input->name[0])
        return bind_files(input, result, error);
    bind_value(input, result);
    return true;
}

enum binding_state binding_advance(Wire__Task *task, const struct recent_results *recent,
                                   struct error *error)
{
    /* What a loan adds: the fingerprint, the lease, and the workers that it has failed on. */
    enum { MAX_BYTES = VALIDATE_MAX_TASK_BYTES - 1024 };
    const Wire__Flow *flow = flow_of(task);
    enum binding_state state = BINDING_WHOLE;
    size_t bytes = 0;
    for (size_t i = 0; i < flow->n_inputs && bytes <= MAX_BYTES; i++) {
        Wire__Input *input = flow->inputs[i];
        if (!flow_is_unbound(input))
            continue;
        const Wire__Result *result = recent_results_get(recent, input->task);
        if (!result)
            state = BINDING_PARTIAL;
        else if (!bind_input(input, result, error))
            return BINDING_FAILED;
        else
            bytes += wire__input__get_packed_size(input);
    }
    if (!bytes || wire__task__get_packed_size(task) <= MAX_BYTES)
        return state;
    error_format(error, "its list of files and the short values that it reads pass %d bytes",
                 VALIDATE_MAX_TASK_BYTES);
    return BINDING_FAILED;
}
