#include "node/worker/job_sandbox.h"

#include "wire/proto.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

void job_sandbox_free(struct job_sandbox *sandbox)
{
    deque_free(&sandbox->mounts, proto_free);
    for (size_t i = 0; i < COUNT_OF(sandbox->encodings); i++)
        buffer_free(&sandbox->encodings[i]);
}

bool job_sandbox_can_execute(const struct job_sandbox *sandbox, const char *path)
{
    if (access(path, X_OK) != 0)
        return false;
    if (!sandbox->policy)
        return true;
    char *real = realpath(path, NULL);
    const bool shown = real && sandbox_policy_shows(sandbox->policy, real);
    free(real);
    return shown;
}

void job_sandbox_add(struct job_sandbox *sandbox, Wire__Mount__Kind kind, const char *path,
                     const char *source)
{
    if (sandbox->policy)
        sandbox_policy_add_mount(&sandbox->mounts, kind, path, source);
}

/* Frees the further mounts. */
static void encode(const struct job_sandbox *sandbox, Wire__Sandbox__Use use, struct deque *further,
                   struct buffer *encoding)
{
    for (size_t i = 0; i < sandbox->mounts.count; i++)
        deque_push_back(further, proto_copy(deque_at(&sandbox->mounts, i)));
    sandbox_policy_encode(sandbox->policy, use, further, encoding);
    deque_free(further, proto_free);
}

void job_sandbox_settle(struct job_sandbox *sandbox)
{
    for (size_t gpus = 0; sandbox->policy && gpus < COUNT_OF(sandbox->encodings); gpus++) {
        struct deque devices = {0};
        if (gpus)
            sandbox_policy_add_gpus(&devices);
        encode(sandbox, WIRE__SANDBOX__USE__TASKS, &devices, &sandbox->encodings[gpus]);
    }
}

void job_sandbox_confine_task(const struct job_sandbox *sandbox, bool has_gpus, Wire__Order *order)
{
    const struct buffer *encoding = &sandbox->encodings[has_gpus];
    assert(!sandbox->policy || encoding->size);
    order->sandbox = (ProtobufCBinaryData){encoding->size, (uint8_t *)encoding->data};
}

void job_sandbox_confine_one(const struct job_sandbox *sandbox, Wire__Sandbox__Use use,
                             Wire__Mount__Kind kind, const struct words *paths,
                             struct buffer *encoding, Wire__Order *order)
{
    if (!sandbox->policy)
        return;
    struct deque further = {0};
    for (size_t i = 0; paths && i < paths->count; i++)
        sandbox_policy_add_mount(&further, kind, paths->items[i], NULL);
    encode(sandbox, use, &further, encoding);
    order->sandbox = (ProtobufCBinaryData){encoding->size, (uint8_t *)encoding->data};
}
