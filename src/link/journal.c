#include "link/journal.h"

#include "base/file.h"
#include "link/digest.h"
#include "wire/proto.h"

#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 128 << 20 };

struct slot {
    struct digest checksum; /* of the rest */
    uint8_t size;
    uint8_t change[223];
};

static struct digest checksum_of(const struct slot *slot)
{
    return digest_of((const char *)slot + sizeof slot->checksum,
                     sizeof *slot - sizeof slot->checksum);
}

static bool is_whole(const struct slot *slot)
{
    const struct digest checksum = checksum_of(slot);
    return slot->size <= sizeof slot->change &&
           memcmp(&checksum, &slot->checksum, sizeof checksum) == 0;
}

bool journal_open(struct journal *journal, const char *directory,
                  bool (*apply)(void *user, const Wire__RosterChange *change), void *user,
                  struct error *error)
{
    *journal = (struct journal){.path = alloc_format("%s/roster", directory)};
    journal->fd = open(journal->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct buffer bytes = {0};
    bool sound = (journal->fd >= 0 && file_sync(directory) &&
                  file_read_all(journal->path, MAX_FILE_BYTES, &bytes)) ||
                 fail_errno(error, "cannot read %s", journal->path);
    const struct slot *slots = (const struct slot *)buffer_text(&bytes);
    for (; sound && journal->count < bytes.size / sizeof *slots; journal->count++) {
        const struct slot *slot = &slots[journal->count];
        const bool whole = is_whole(slot);
        if (!whole && (journal->count + 1) * sizeof *slot == bytes.size)
            break;
        Wire__RosterChange *change =
            whole ? proto_unpack(&wire__roster_change__descriptor, slot->change, slot->size) : NULL;
        sound = (change && apply(user, change)) ||
                fail(error, "%s is damaged at record %zu", journal->path, journal->count + 1);
        proto_free(change);
    }
    buffer_free(&bytes);
    return sound;
}

bool journal_append(struct journal *journal, const Wire__RosterChange *change, struct error *error)
{
    struct slot slot = {0};
    assert(wire__roster_change__get_packed_size(change) <= sizeof slot.change);
    slot.size = (uint8_t)wire__roster_change__pack(change, slot.change);
    slot.checksum = checksum_of(&slot);
    if (lseek(journal->fd, (off_t)(journal->count * sizeof slot), SEEK_SET) < 0 ||
        !file_write_all(journal->fd, &slot, sizeof slot) || fdatasync(journal->fd) != 0)
        return fail_errno(error, "cannot write %s", journal->path);
    journal->count++;
    return true;
}

void journal_close(struct journal *journal)
{
    if (journal->path && journal->fd >= 0)
        close(journal->fd);
    free(journal->path);
    *journal = (struct journal){0};
}
