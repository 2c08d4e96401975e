#include "store/partial_blob.h"

#include "base/file.h"
#include "host/kernel/file_system.h"
#include "store/catalog.h"
#include "store/export.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

struct part_check part_check_of(const EVP_MD_CTX *digest)
{
    EVP_MD_CTX *copy = blob_digest_copy(digest);
    struct blob so_far;
    blob_digest_finish(copy, &so_far);
    EVP_MD_CTX_free(copy);
    struct part_check check;
    memcpy(&check, so_far.hash, sizeof check);
    return check;
}

bool partial_blob_start(struct partial_blob *partial, struct store *store, const struct blob *blob)
{
    *partial = (struct partial_blob){.store = store,
                                     .blob = *blob,
                                     .path = catalog_path(store, AREA_PARTIAL, blob),
                                     .digest = blob_digest_start()};
    store_pin(store, blob);
    return catalog_holds(store, AREA_WHOLE, blob) || catalog_holds(store, AREA_PARTIAL, blob);
}

static void start_over(struct partial_blob *partial)
{
    unlink(partial->path);
    catalog_forget(partial->store, AREA_PARTIAL, &partial->blob);
    blob_digest_finish(partial->digest, &(struct blob){0});
    partial->offset = 0;
    partial->unchecked = false;
}

static void hash_partial(struct partial_blob *partial)
{
    int fd = file_stamp_read(&partial->stamp, partial->path)
                 ? open(partial->path, O_RDONLY | O_CLOEXEC)
                 : -1;
    if (fd < 0 ||
        !blob_digest_file(partial->digest, fd, -1, partial->blob.size, &partial->offset) ||
        partial->offset > partial->blob.size)
        start_over(partial);
    partial->unchecked = partial->offset > 0;
    file_close(&fd);
}

enum partial_blob_result partial_blob_resume(struct partial_blob *partial)
{
    if (store_has(partial->store, &partial->blob)) {
        catalog_note_fetched(partial->store, &partial->blob);
        return PARTIAL_BLOB_PRESENT;
    }
    hash_partial(partial);
    return PARTIAL_BLOB_OPEN;
}

static bool write_parts(const struct partial_blob *partial, int fd, const struct deque *parts)
{
    const off_t start = (off_t)partial->offset;
    if (lseek(fd, start, SEEK_SET) < 0)
        return false;
    for (size_t i = 0; i < parts->count; i++) {
        const struct blob_part *part = deque_at(parts, i);
        if (!file_write_all(fd, part->bytes, part->size))
            return false;
    }
    /* The disk works while the rest arrives, which leaves little for the final sync. */
    if (partial->store->kind == STORE_DURABLE)
        file_system_start_writing(fd, partial->offset);
    return true;
}

/* The file is open only for this long, so thousands of partial blobs need few descriptors. */
static bool write_file(struct partial_blob *partial, const struct deque *parts)
{
    int fd =
        open(partial->path, O_WRONLY | O_CLOEXEC | (partial->offset ? 0 : O_CREAT | O_TRUNC), 0600);
    if (fd < 0)
        return false;
    /* It may be a program: see await_forked_writers(). */
    flock(fd, LOCK_EX | LOCK_NB);
    if (write_parts(partial, fd, parts))
        return close(fd) == 0 && file_stamp_read(&partial->stamp, partial->path);
    file_close(&fd);
    return false;
}

/* A part that fails its check leaves the digest as it was. */
static bool hash_part(struct partial_blob *partial, const struct blob_part *part)
{
    EVP_MD_CTX *before = part->has_check ? blob_digest_copy(partial->digest) : NULL;
    blob_digest_add(partial->digest, part->bytes, part->size);
    if (!before) {
        partial->unchecked |= part->from_helper;
        return true;
    }
    const struct part_check found = part_check_of(partial->digest);
    const bool sound = memcmp(&found, &part->check, sizeof found) == 0;
    EVP_MD_CTX_free(sound ? before : partial->digest);
    if (sound)
        partial->unchecked = false;
    else
        partial->digest = before;
    return sound;
}

static bool write_hashed(struct partial_blob *partial, const struct deque *parts, uint64_t end,
                         struct error *error)
{
    if (!partial->offset && export_is_large(partial->blob.size))
        store_drop_spares(partial->store);
    catalog_note(partial->store, AREA_PARTIAL, &partial->blob, end);
    catalog_make_room(partial->store, 0);
    if (!write_file(partial, parts) &&
        !(store_mend(partial->store, errno) && write_file(partial, parts)))
        return fail_errno(error, "cannot write %s", partial->path);
    partial->offset = end;
    return true;
}

static enum partial_blob_result take_parts(struct partial_blob *partial, const struct deque *parts,
                                           struct error *error)
{
    struct deque sound = {0};
    uint64_t end = partial->offset;
    while (sound.count < parts->count && hash_part(partial, deque_at(parts, sound.count))) {
        struct blob_part *part = deque_at(parts, sound.count);
        deque_push_back(&sound, part);
        end += part->size;
    }
    const enum partial_blob_result result = !write_hashed(partial, &sound, end, error)
                                                ? PARTIAL_BLOB_FAILED
                                            : sound.count < parts->count ? PARTIAL_BLOB_WRONG_PART
                                                                         : PARTIAL_BLOB_OPEN;
    deque_free(&sound, NULL);
    return result;
}

static enum partial_blob_result finish(struct partial_blob *partial, struct error *error)
{
    struct blob got = {.size = partial->offset};
    blob_digest_finish(partial->digest, &got);
    if (!blob_equal(&got, &partial->blob))
        return PARTIAL_BLOB_WRONG_HASH;
    if (!catalog_commit(partial->store, &partial->blob, partial->path, error) &&
        !(store_mend(partial->store, errno) &&
          catalog_commit(partial->store, &partial->blob, partial->path, error)))
        return PARTIAL_BLOB_FAILED;
    catalog_forget(partial->store, AREA_PARTIAL, &partial->blob);
    catalog_note_fetched(partial->store, &partial->blob);
    return PARTIAL_BLOB_PRESENT;
}

/* A blob of one part needs no partial file, unless something is amiss. */
static bool take_whole(const struct partial_blob *partial, const struct deque *parts)
{
    const struct blob_part *part = parts->count == 1 ? deque_at(parts, 0) : NULL;
    if (!part || part->size != partial->blob.size ||
        catalog_holds(partial->store, AREA_PARTIAL, &partial->blob))
        return false;
    struct blob got = {.size = part->size};
    blob_digest_add(partial->digest, part->bytes, part->size);
    blob_digest_finish(partial->digest, &got);
    catalog_make_room(partial->store, got.size);
    if (!blob_equal(&got, &partial->blob) || !catalog_create(partial->store, &got, part->bytes))
        return false;
    catalog_note_fetched(partial->store, &partial->blob);
    return true;
}

enum partial_blob_result partial_blob_append(struct partial_blob *partial,
                                             const struct deque *parts, struct error *error)
{
    if (take_whole(partial, parts))
        return PARTIAL_BLOB_PRESENT;
    /* The digest has only seen what arrived. So after another's change the file is hashed
     * afresh. */
    if (partial->offset && !file_stamp_holds(&partial->stamp, partial->path)) {
        const uint64_t offset = partial->offset;
        blob_digest_finish(partial->digest, &(struct blob){0});
        hash_partial(partial);
        partial->disturbed = true;
        if (partial->offset != offset)
            return PARTIAL_BLOB_MOVED;
    }
    enum partial_blob_result result = take_parts(partial, parts, error);
    if (result == PARTIAL_BLOB_OPEN && partial->offset == partial->blob.size)
        result = finish(partial, error);
    /* A check covers all bytes so far, so the fault may lie with any that had none. */
    if (result == PARTIAL_BLOB_WRONG_PART && partial->unchecked) {
        start_over(partial);
        return PARTIAL_BLOB_MOVED;
    }
    /* A disk that is full gets its room back. */
    if (result == PARTIAL_BLOB_WRONG_HASH || result == PARTIAL_BLOB_FAILED)
        start_over(partial);
    return result;
}

void partial_blob_end(struct partial_blob *partial)
{
    store_unpin(partial->store, &partial->blob);
    EVP_MD_CTX_free(partial->digest);
    free(partial->path);
}
