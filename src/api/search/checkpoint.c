#include "api/search/checkpoint.h"

#include "api/search/build.h"
#include "base/file.h"
#include "base/text.h"
#include "host/atomic_file.h"
#include "wire/proto.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#define MAGIC "muster checkpoint "
#define FIRST_LINE MAGIC "2\n"
#define FIRST_LINE_WITHOUT_ORIGIN MAGIC "1\n"

enum {
    LINE_BYTES = sizeof FIRST_LINE - 1,
    HEADER_BYTES = LINE_BYTES + sizeof(XXH64_canonical_t),
    MAX_BYTES = SEARCH_MAX_WAITING_BYTES + 2 * SEARCH_MAX_ITEM_BYTES + 1024,
};

static XXH64_canonical_t checksum(const struct buffer *bytes)
{
    XXH64_canonical_t sum;
    XXH64_canonicalFromHash(&sum, XXH64(bytes->data + HEADER_BYTES, bytes->size - HEADER_BYTES, 0));
    return sum;
}

static bool check(const char *path, struct buffer *bytes, struct error *error)
{
    if (strncmp(buffer_text(bytes), MAGIC, strlen(MAGIC)) != 0)
        return fail(error, "%s is not a checkpoint; name another file", path);
    if (bytes->size >= HEADER_BYTES && !text_begins(bytes->data, FIRST_LINE) &&
        !text_begins(bytes->data, FIRST_LINE_WITHOUT_ORIGIN))
        return fail(error, "the checkpoint %s is of another version of Muster, or damaged", path);
    if (bytes->size >= HEADER_BYTES) {
        const XXH64_canonical_t sum = checksum(bytes);
        if (memcmp(&sum, bytes->data + LINE_BYTES, sizeof sum) == 0)
            return true;
    }
    return fail(error, "the checkpoint %s is damaged; remove it to start afresh", path);
}

static bool check_origin(const struct checkpoint *checkpoint, const struct checkpoint_origin *saved,
                         struct error *error)
{
    const struct checkpoint_origin *ours = &checkpoint->origin;
    const char *doubt = NULL;
    if (!saved)
        doubt = "does not say which build of the program wrote it";
    else if (memcmp(&saved->code, &ours->code, sizeof ours->code) != 0)
        doubt = "is from another build of the program";
    else if (memcmp(&saved->arguments, &ours->arguments, sizeof ours->arguments) != 0)
        doubt = "is from a run with other arguments";
    return !doubt || fail(error,
                          "the checkpoint %s %s; remove it to start afresh, or add "
                          "--checkpoint-trust if the search computes the same as it did then",
                          checkpoint->path, doubt);
}

static bool take_up(const struct checkpoint *checkpoint, const struct buffer *bytes, bool trusted,
                    struct work_set *work_set, struct error *error)
{
    const struct checkpoint_origin *origin = NULL;
    size_t start = HEADER_BYTES;
    if (text_begins(bytes->data, FIRST_LINE) && bytes->size >= start + sizeof *origin) {
        origin = (const struct checkpoint_origin *)(bytes->data + start);
        start += sizeof *origin;
    }
    Wire__Checkpoint *wire =
        proto_unpack(&wire__checkpoint__descriptor, bytes->data + start, bytes->size - start);
    struct work_set saved;
    const bool ours = wire && wire->fingerprint == checkpoint->fingerprint &&
                      search_unpack_work_set(checkpoint->kind, wire->work_set, &saved);
    const bool taken =
        ours ? trusted || check_origin(checkpoint, origin, error)
             : fail(error, "the checkpoint %s is of another search; remove it, or name another",
                    checkpoint->path);
    if (taken) {
        work_set_clear(work_set);
        work_set_add(checkpoint->kind, work_set, &saved);
    }
    proto_free(wire);
    return taken;
}

static bool find_origin(const muster_search *search, struct checkpoint_origin *origin,
                        struct error *error)
{
    const char *version = search->options.checkpoint_version;
    uint64_t code = version ? XXH64(version, strlen(version), 0) : 0;
    if (!version && !build_digest(search, &code, error))
        return false;
    XXH64_canonicalFromHash(&origin->code, code);
    XXH64_canonicalFromHash(&origin->arguments, search->own_arguments);
    return true;
}

bool checkpoint_open(struct checkpoint *checkpoint, const muster_search *search, const void *root,
                     struct work_set *work_set, struct error *error)
{
    const char *name = search->options.checkpoint;
    const struct work_set_kind *kind = &search->kind;
    *checkpoint = (struct checkpoint){
        search->run > 1 ? alloc_format("%s.%u", name, search->run) : alloc_string(name), kind,
        .fingerprint =
            XXH64(search->shared, search->shared_size,
                  XXH64(root, kind->subtask_bytes, XXH64(search->identity, kind->total_bytes, 0)))};
    if (!find_origin(search, &checkpoint->origin, error))
        return false;
    struct buffer bytes = {0};
    bool opened;
    if (!file_read_all(checkpoint->path, MAX_BYTES, &bytes))
        opened =
            errno == ENOENT || fail_errno(error, "cannot read the checkpoint %s", checkpoint->path);
    else /* An empty one is as mktemp leaves it. */
        opened = !bytes.size ||
                 (check(checkpoint->path, &bytes, error) &&
                  take_up(checkpoint, &bytes, search->options.checkpoint_trust, work_set, error));
    buffer_free(&bytes);
    return opened;
}

bool checkpoint_save(const struct checkpoint *checkpoint, const struct work_set *work_set,
                     struct error *error)
{
    Wire__WorkSet packed = search_pack_work_set(checkpoint->kind, work_set);
    Wire__Checkpoint wire = WIRE__CHECKPOINT__INIT;
    wire.fingerprint = checkpoint->fingerprint;
    wire.work_set = &packed;
    struct buffer bytes = {0};
    buffer_add(&bytes, (char[HEADER_BYTES]){FIRST_LINE}, HEADER_BYTES);
    buffer_add(&bytes, &checkpoint->origin, sizeof checkpoint->origin);
    proto_pack(&wire, &bytes);
    const XXH64_canonical_t sum = checksum(&bytes);
    memcpy(bytes.data + LINE_BYTES, &sum, sizeof sum);

    char *draft = atomic_file_name(checkpoint->path, "checkpoint");
    const bool saved = file_create(draft, O_TRUNC | O_NOFOLLOW, 0666, bytes.data, bytes.size)
                           ? atomic_file_publish(draft, checkpoint->path, error)
                           : fail_errno(error, "cannot write the checkpoint %s", checkpoint->path);
    if (!saved)
        unlink(draft);
    free(draft);
    buffer_free(&bytes);
    return saved;
}
