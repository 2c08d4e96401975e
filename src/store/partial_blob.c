#include "store/partial_blob.h"

#include "base/file.h"
#include "store/catalog.h"
#include "store/export.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

bool intake_start(struct intake *intake, struct store *store, const struct blob *blob)
{
    *intake = (struct intake){.store = store,
                              .blob = *blob,
                              .path = catalog_path(store, AREA_PARTIAL, blob),
                              .digest = blob_digest_start()};
    store_pin(store, blob);
    return catalog_holds(store, AREA_WHOLE, blob) || catalog_holds(store, AREA_PARTIAL, blob);
}

static void start_over(struct intake *intake)
{
    unlink(intake->path);
    catalog_forget(intake->store, AREA_PARTIAL, &intake->blob);
    blob_digest_finish(intake->digest, &(struct blob){0});
    intake->offset = 0;
}

static void hash_partial(struct intake *intake)
{
    int fd = seal_read(&intake->seal, intake->path) ? open(intake->path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0 || !blob_digest_file(intake->digest, fd, -1, intake->blob.size, &intake->offset) ||
        intake->offset > intake->blob.size)
        start_over(intake);
    file_close(&fd);
}

enum intake_result intake_resume(struct intake *intake)
{
    if (store_has(intake->store, &intake->blob)) {
        catalog_note_fetched(intake->store, &intake->blob);
        return INTAKE_PRESENT;
    }
    hash_partial(intake);
    return INTAKE_OPEN;
}

static bool write_parts(const struct intake *intake, int fd, const struct deque *parts)
{
    const off_t start = (off_t)intake->offset;
    if (lseek(fd, start, SEEK_SET) < 0)
        return false;
    for (size_t i = 0; i < parts->count; i++) {
        const struct part *part = deque_at(parts, i);
        if (!file_write_all(fd, part->bytes, part->size))
            return false;
    }
    /* The disk works while the rest arrives, which leaves little for the final sync. */
    if (intake->store->kind == STORE_DURABLE)
        sync_file_range(fd, start, 0, SYNC_FILE_RANGE_WRITE);
    return true;
}

/* The file is open only for this long, so thousands of intakes need few descriptors. */
static bool write_file(struct intake *intake, const struct deque *parts)
{
    int fd =
        open(intake->path, O_WRONLY | O_CLOEXEC | (intake->offset ? 0 : O_CREAT | O_TRUNC), 0600);
    if (fd < 0)
        return false;
    /* It may be a program: see await_forked_writers(). */
    flock(fd, LOCK_EX | LOCK_NB);
    if (write_parts(intake, fd, parts))
        return close(fd) == 0 && seal_read(&intake->seal, intake->path);
    file_close(&fd);
    return false;
}

static bool take_parts(struct intake *intake, const struct deque *parts, struct error *error)
{
    uint64_t end = intake->offset;
    for (size_t i = 0; i < parts->count; i++) {
        const struct part *part = deque_at(parts, i);
        blob_digest_add(intake->digest, part->bytes, part->size);
        end += part->size;
    }
    if (!intake->offset && intake->blob.size >= EXPORT_LEND_BYTES)
        store_drop_spares(intake->store);
    catalog_note(intake->store, AREA_PARTIAL, &intake->blob, end);
    catalog_make_room(intake->store, 0);
    if (!write_file(intake, parts) &&
        !(store_mend(intake->store, errno) && write_file(intake, parts)))
        return fail_errno(error, "cannot write %s", intake->path);
    intake->offset = end;
    return true;
}

static enum intake_result finish(struct intake *intake, struct error *error)
{
    struct blob got = {.size = intake->offset};
    blob_digest_finish(intake->digest, &got);
    if (!blob_equal(&got, &intake->blob))
        return INTAKE_WRONG_HASH;
    if (!catalog_commit(intake->store, &intake->blob, intake->path, error) &&
        !(store_mend(intake->store, errno) &&
          catalog_commit(intake->store, &intake->blob, intake->path, error)))
        return INTAKE_FAILED;
    catalog_forget(intake->store, AREA_PARTIAL, &intake->blob);
    catalog_note_fetched(intake->store, &intake->blob);
    return INTAKE_PRESENT;
}

enum intake_result intake_append(struct intake *intake, const struct deque *parts,
                                 struct error *error)
{
    /* The digest has only seen what arrived. So after another's change the file is hashed afresh.
     */
    if (intake->offset && !seal_holds(&intake->seal, intake->path)) {
        const uint64_t offset = intake->offset;
        blob_digest_finish(intake->digest, &(struct blob){0});
        hash_partial(intake);
        intake->disturbed = true;
        if (intake->offset != offset)
            return INTAKE_MOVED;
    }
    enum intake_result result = take_parts(intake, parts, error) ? INTAKE_OPEN : INTAKE_FAILED;
    if (result == INTAKE_OPEN && intake->offset == intake->blob.size)
        result = finish(intake, error);
    /* A disk that is full gets its room back. */
    if (result == INTAKE_WRONG_HASH || result == INTAKE_FAILED)
        start_over(intake);
    return result;
}

void intake_end(struct intake *intake)
{
    store_unpin(intake->store, &intake->blob);
    EVP_MD_CTX_free(intake->digest);
    free(intake->path);
}
