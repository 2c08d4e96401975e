#include "api/search/checkpoint.h"

#include "base/file.h"
#include "host/draft.h"
#include "wire/proto.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#define MAGIC "muster checkpoint "
#define FIRST_LINE MAGIC "1\n"

enum {
    LINE_BYTES = sizeof FIRST_LINE - 1,
    HEADER_BYTES = LINE_BYTES + sizeof(XXH64_canonical_t),
    MAX_BYTES = SEARCH_MAX_WAITING_BYTES + 2 * SEARCH_MAX_ITEM_BYTES,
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
    if (bytes->size >= HEADER_BYTES && memcmp(bytes->data, FIRST_LINE, LINE_BYTES) != 0)
        return fail(error, "the checkpoint %s is of another version of Muster, or damaged", path);
    if (bytes->size >= HEADER_BYTES) {
        const XXH64_canonical_t sum = checksum(bytes);
        if (memcmp(&sum, bytes->data + LINE_BYTES, sizeof sum) == 0)
            return true;
    }
    return fail(error, "the checkpoint %s is damaged; remove it to start afresh", path);
}

static bool take_up(const struct checkpoint *checkpoint, const struct buffer *bytes,
                    struct lot *lot, struct error *error)
{
    Wire__Checkpoint *wire = proto_unpack(&wire__checkpoint__descriptor, bytes->data + HEADER_BYTES,
                                          bytes->size - HEADER_BYTES);
    struct lot saved;
    const bool ours = wire && wire->fingerprint == checkpoint->fingerprint &&
                      search_unpack_lot(checkpoint->kind, wire->lot, &saved);
    if (ours) {
        lot_clear(lot);
        lot_add(checkpoint->kind, lot, &saved);
    }
    proto_free(wire);
    return ours || fail(error, "the checkpoint %s is of another search; remove it, or name another",
                        checkpoint->path);
}

bool checkpoint_open(struct checkpoint *checkpoint, const muster_search *search, const void *root,
                     struct lot *lot, struct error *error)
{
    const char *name = search->options.checkpoint;
    const struct lot_kind *kind = &search->kind;
    *checkpoint = (struct checkpoint){
        search->run > 1 ? alloc_format("%s.%u", name, search->run) : alloc_string(name), kind,
        XXH64(search->shared, search->shared_size,
              XXH64(root, kind->subtask_bytes, XXH64(search->identity, kind->total_bytes, 0)))};
    struct buffer bytes = {0};
    bool opened;
    if (!file_read_all(checkpoint->path, MAX_BYTES, &bytes))
        opened =
            errno == ENOENT || fail_errno(error, "cannot read the checkpoint %s", checkpoint->path);
    else /* An empty one is as mktemp leaves it. */
        opened = !bytes.size || (check(checkpoint->path, &bytes, error) &&
                                 take_up(checkpoint, &bytes, lot, error));
    buffer_free(&bytes);
    return opened;
}

bool checkpoint_save(const struct checkpoint *checkpoint, const struct lot *lot,
                     struct error *error)
{
    Wire__Lot packed = search_pack_lot(checkpoint->kind, lot);
    Wire__Checkpoint wire = WIRE__CHECKPOINT__INIT;
    wire.fingerprint = checkpoint->fingerprint;
    wire.lot = &packed;
    struct buffer bytes = {0};
    buffer_add(&bytes, (char[HEADER_BYTES]){FIRST_LINE}, HEADER_BYTES);
    proto_pack(&wire, &bytes);
    const XXH64_canonical_t sum = checksum(&bytes);
    memcpy(bytes.data + LINE_BYTES, &sum, sizeof sum);

    char *draft = draft_name(checkpoint->path, "checkpoint");
    const bool saved = file_create(draft, O_TRUNC | O_NOFOLLOW, 0666, bytes.data, bytes.size)
                           ? draft_publish(draft, checkpoint->path, error)
                           : fail_errno(error, "cannot write the checkpoint %s", checkpoint->path);
    if (!saved)
        unlink(draft);
    free(draft);
    buffer_free(&bytes);
    return saved;
}
