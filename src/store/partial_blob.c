#include "store/partial_blob.h"

#include "base/file.h"
#include "store/catalog.h"
#include "store/export.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

bool partial_blob_start(struct partial_blob *partial_blob, struct store *store,
                        const struct blob *blob)
{
    *partial_blob = (struct partial_blob){.store = store,
                                          .blob = *blob,
                                          .path = catalog_path(store, AREA_PARTIAL, blob),
                                          .digest = blob_digest_start()};
    store_pin(store, blob);
    return catalog_holds(store, AREA_WHOLE, blob) || catalog_holds(store, AREA_PARTIAL, blob);
}

static void start_over(struct partial_blob *partial_blob)
{
    unlink(partial_blob->path);
    catalog_forget(partial_blob->store, AREA_PARTIAL, &partial_blob->blob);
    blob_digest_finish(partial_blob->digest, &(struct blob){0});
    partial_blob->offset = 0;
}

static void hash_partial(struct partial_blob *partial_blob)
{
    int fd = seal_read(&partial_blob->seal, partial_blob->path)
                 ? open(partial_blob->path, O_RDONLY | O_CLOEXEC)
                 : -1;
    if (fd < 0 ||
        !blob_digest_file(partial_blob->digest, fd, -1, partial_blob->blob.size,
                          &partial_blob->offset) ||
        partial_blob->offset > partial_blob->blob.size)
        start_over(partial_blob);
    file_close(&fd);
}

enum partial_blob_result partial_blob_resume(struct partial_blob *partial_blob)
{
    if (store_has(partial_blob->store, &partial_blob->blob)) {
        catalog_note_fetched(partial_blob->store, &partial_blob->blob);
        return PARTIAL_BLOB_PRESENT;
    }
    hash_partial(partial_blob);
    return PARTIAL_BLOB_OPEN;
}

static bool write_parts(const struct partial_blob *partial_blob, int fd, const struct deque *parts)
{
    const off_t start = (off_t)partial_blob->offset;
    if (lseek(fd, start, SEEK_SET) < 0)
        return false;
    for (size_t i = 0; i < parts->count; i++) {
        const struct part *part = deque_at(parts, i);
        if (!file_write_all(fd, part->bytes, part->size))
            return false;
    }
    /* The disk works while the rest arrives, which leaves little for the final sync. */
    if (partial_blob->store->kind == STORE_DURABLE)
        sync_file_range(fd, start, 0, SYNC_FILE_RANGE_WRITE);
    return true;
}

/* The file is open only for this long, so thousands of intakes need few descriptors. */
static bool write_file(struct partial_blob *partial_blob, const struct deque *parts)
{
    int fd = open(partial_blob->path,
                  O_WRONLY | O_CLOEXEC | (partial_blob->offset ? 0 : O_CREAT | O_TRUNC), 0600);
    if (fd < 0)
        return false;
    /* It may be a program: see await_forked_writers(). */
    flock(fd, LOCK_EX | LOCK_NB);
    if (write_parts(partial_blob, fd, parts))
        return close(fd) == 0 && seal_read(&partial_blob->seal, partial_blob->path);
    file_close(&fd);
    return false;
}

static bool take_parts(struct partial_blob *partial_blob, const struct deque *parts,
                       struct error *error)
{
    uint64_t end = partial_blob->offset;
    for (size_t i = 0; i < parts->count; i++) {
        const struct part *part = deque_at(parts, i);
        blob_digest_add(partial_blob->digest, part->bytes, part->size);
        end += part->size;
    }
    if (!partial_blob->offset && partial_blob->blob.size >= EXPORT_LEND_BYTES)
        store_drop_spares(partial_blob->store);
    catalog_note(partial_blob->store, AREA_PARTIAL, &partial_blob->blob, end);
    catalog_make_room(partial_blob->store, 0);
    if (!write_file(partial_blob, parts) &&
        !(store_mend(partial_blob->store, errno) && write_file(partial_blob, parts)))
        return fail_errno(error, "cannot write %s", partial_blob->path);
    partial_blob->offset = end;
    return true;
}

static enum partial_blob_result finish(struct partial_blob *partial_blob, struct error *error)
{
    struct blob got = {.size = partial_blob->offset};
    blob_digest_finish(partial_blob->digest, &got);
    if (!blob_equal(&got, &partial_blob->blob))
        return PARTIAL_BLOB_WRONG_HASH;
    if (!catalog_commit(partial_blob->store, &partial_blob->blob, partial_blob->path, error) &&
        !(store_mend(partial_blob->store, errno) &&
          catalog_commit(partial_blob->store, &partial_blob->blob, partial_blob->path, error)))
        return PARTIAL_BLOB_FAILED;
    catalog_forget(partial_blob->store, AREA_PARTIAL, &partial_blob->blob);
    catalog_note_fetched(partial_blob->store, &partial_blob->blob);
    return PARTIAL_BLOB_PRESENT;
}

enum partial_blob_result partial_blob_append(struct partial_blob *partial_blob,
                                             const struct deque *parts, struct error *error)
{
    /* The digest has only seen what arrived. So after another's change the file is hashed afresh.
     */
    if (partial_blob->offset && !seal_holds(&partial_blob->seal, partial_blob->path)) {
        const uint64_t offset = partial_blob->offset;
        blob_digest_finish(partial_blob->digest, &(struct blob){0});
        hash_partial(partial_blob);
        partial_blob->disturbed = true;
        if (partial_blob->offset != offset)
            return PARTIAL_BLOB_MOVED;
    }
    enum partial_blob_result result =
        take_parts(partial_blob, parts, error) ? PARTIAL_BLOB_OPEN : PARTIAL_BLOB_FAILED;
    if (result == PARTIAL_BLOB_OPEN && partial_blob->offset == partial_blob->blob.size)
        result = finish(partial_blob, error);
    /* A disk that is full gets its room back. */
    if (result == PARTIAL_BLOB_WRONG_HASH || result == PARTIAL_BLOB_FAILED)
        start_over(partial_blob);
    return result;
}

void partial_blob_end(struct partial_blob *partial_blob)
{
    store_unpin(partial_blob->store, &partial_blob->blob);
    EVP_MD_CTX_free(partial_blob->digest);
    free(partial_blob->path);
}
