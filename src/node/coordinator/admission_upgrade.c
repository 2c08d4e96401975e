#include "node/coordinator/admission_upgrade.h"

#include "base/file.h"
#include "ledger/admission_table.h"
#include "link/digest.h"
#include "wire/proto.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 128 << 20 };

struct roster_record {
    struct digest checksum; /* of the rest */
    uint8_t size;
    uint8_t change[223];
};

static bool is_whole(const struct roster_record *record)
{
    const struct digest checksum = digest_of((const char *)record + sizeof record->checksum,
                                             sizeof *record - sizeof record->checksum);
    return record->size <= sizeof record->change &&
           memcmp(&checksum, &record->checksum, sizeof checksum) == 0;
}

/* A crash may have torn the last record, which was then never acknowledged. */
static bool parse(const char *path, struct buffer *bytes, Wire__AdmissionLog *log,
                  struct error *error)
{
    const struct roster_record *records = (const struct roster_record *)buffer_text(bytes);
    const size_t count = bytes->size / sizeof *records;
    log->changes = alloc_zeroed(count + 1, sizeof(Wire__AdmissionChange *));
    for (size_t i = 0; i < count; i++) {
        if (is_whole(&records[i]))
            log->changes[i] = proto_unpack(&wire__admission_change__descriptor, records[i].change,
                                           records[i].size);
        else if ((i + 1) * sizeof *records == bytes->size)
            break;
        if (!log->changes[i])
            return fail(error, "%s is damaged at record %zu", path, i + 1);
        log->n_changes++;
    }
    return true;
}

bool admission_upgrade(struct ledger *ledger, const char *gateway_directory, struct error *error)
{
    char *path = alloc_format("%s/roster", gateway_directory);
    struct buffer bytes = {0};
    Wire__AdmissionLog *log = proto_new(&wire__admission_log__descriptor);
    const bool upgraded =
        file_read_all(path, MAX_FILE_BYTES, &bytes)
            ? parse(path, &bytes, log, error) && admission_table_import(&ledger->sql, log, error) &&
                  (unlink(path) == 0 || fail_errno(error, "cannot remove %s", path))
            : errno == ENOENT || fail_errno(error, "cannot read %s", path);
    proto_free(log);
    buffer_free(&bytes);
    free(path);
    return upgraded;
}
