#include "wire/digest.h"

#include "base/hash.h"
#include "wire/flow.h"
#include "wire/proto.h"

#include <string.h>

static uint64_t add_bytes(uint64_t digest, ProtobufCBinaryData bytes)
{
    return hash_add(hash_mix(digest + bytes.len), bytes.data, bytes.len);
}

static uint64_t add_blob(uint64_t digest, const Wire__Blob *blob)
{
    return add_bytes(digest, blob ? blob->hash : (ProtobufCBinaryData){0});
}

static uint64_t add_words(uint64_t digest, char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        digest = hash_add(digest, words[i], strlen(words[i]) + 1);
    return digest;
}

static uint64_t add_files(uint64_t digest, Wire__File *const *files, size_t count)
{
    for (size_t i = 0; i < count; i++)
        digest = add_blob(hash_add(digest + files[i]->mode, files[i]->name, strlen(files[i]->name)),
                          files[i]->blob);
    return digest;
}

static uint64_t add_flow(uint64_t digest, const Wire__Flow *flow)
{
    for (size_t i = 0; i < flow->n_inputs; i++) {
        const Wire__Input *input = flow->inputs[i];
        digest = add_files(digest, input->files, input->n_files);
        if (input->value)
            digest = add_blob(add_bytes(digest, input->value->data), input->value->blob);
    }
    digest = add_words(add_bytes(digest, flow->recipe), flow->variables, flow->n_variables);
    return add_words(digest, flow->outputs, flow->n_outputs);
}

uint64_t digest_of_job(const Wire__Job *spec)
{
    struct buffer bytes = {0};
    proto_pack(spec, &bytes);
    const uint64_t digest = hash_add(HASH_START, bytes.data, bytes.size);
    buffer_free(&bytes);
    return digest;
}

uint64_t digest_of_task(uint64_t job_digest, const Wire__Task *task)
{
    uint64_t digest = add_bytes(hash_mix(job_digest + task->seq), task->args);
    digest = add_blob(add_bytes(digest, task->input_data), task->input_blob);
    digest = hash_mix(digest + task->count);
    if (task->spec)
        digest = add_words(digest, task->spec->command, task->spec->n_command);
    digest = add_files(digest, task->files, task->n_files);
    return (flow_of(task) ? add_flow(digest, flow_of(task)) : digest) | 1;
}
