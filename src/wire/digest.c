#include "wire/digest.h"

#include "base/hash.h"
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
    for (size_t i = 0; task->spec && i < task->spec->n_command; i++)
        digest = hash_add(digest, task->spec->command[i], strlen(task->spec->command[i]) + 1);
    for (size_t i = 0; i < task->n_files; i++) {
        const Wire__File *file = task->files[i];
        digest =
            add_blob(hash_add(digest + file->mode, file->name, strlen(file->name)), file->blob);
    }
    return digest | 1;
}
