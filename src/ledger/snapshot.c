#include "ledger/snapshot.h"

#include "base/file.h"
#include "host/kernel/file_system.h"
#include "ledger/ledger_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOG_HEADER_BYTES = 32, /* it has a salt that changes whenever the log restarts */
    LOG_PAGES = 1000,      /* SQLite's usual length of a log */
    PAGE_BYTES = 4096,
    MAX_TRIES = 20,
};

/* In the order of copying. The journal is that of a new ledger, or of an earlier release. */
static const char *const suffixes[] = {"", "-wal", "-journal"};

/* While this stays the same, each page that changes in the file is also in the log, to which the
 * owner only appends. So the file and a later copy of the log agree. */
struct generation {
    char log_header[LOG_HEADER_BYTES];
    struct timespec changed; /* of the file, if it has no log */
    off_t size;
};

static int open_part(const char *path, const char *suffix, int flags)
{
    char *name = alloc_format("%s%s", path, suffix);
    const int fd = open(name, flags | O_CLOEXEC, 0600);
    free(name);
    return fd;
}

static bool read_head(const char *path, const char *suffix, char head[LOG_HEADER_BYTES])
{
    int fd = open_part(path, suffix, O_RDONLY);
    const bool whole = fd >= 0 && read(fd, head, LOG_HEADER_BYTES) == LOG_HEADER_BYTES;
    file_close(&fd);
    return whole;
}

static struct generation generation_of(const char *path)
{
    struct generation generation = {0};
    if (read_head(path, "-wal", generation.log_header))
        return generation;
    int fd = open_part(path, "", O_RDONLY);
    struct stat status = {0};
    fstat(fd, &status);
    file_close(&fd);
    generation.changed = status.st_mtim;
    generation.size = status.st_size;
    return generation;
}

static bool is_same_generation(const struct generation *one, const struct generation *other)
{
    return memcmp(one->log_header, other->log_header, LOG_HEADER_BYTES) == 0 &&
           one->changed.tv_sec == other->changed.tv_sec &&
           one->changed.tv_nsec == other->changed.tv_nsec && one->size == other->size;
}

/* A part that is missing is copied as an empty one. */
static bool copy_part(const char *path, const char *copy, const char *suffix)
{
    int to = open_part(copy, suffix, O_WRONLY | O_CREAT | O_TRUNC);
    int from = to < 0 ? -1 : open_part(path, suffix, O_RDONLY);
    const bool copied = from >= 0 ? file_system_copy(to, from, 0, INT64_MAX) || errno == ENODATA
                                  : to >= 0 && errno == ENOENT && *suffix;
    file_close(&from);
    file_close(&to);
    return copied || errno == ESTALE;
}

static bool copy_whole(const char *path, const char *copy, struct error *error)
{
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        const struct generation before = generation_of(path);
        for (size_t i = 0; i < COUNT_OF(suffixes); i++)
            if (!copy_part(path, copy, suffixes[i]))
                return fail_errno(error, "cannot copy %s to %s, to read it there", path, copy);
        const struct generation after = generation_of(path);
        if (is_same_generation(&before, &after))
            return true;
        sqlite3_sleep(tries * 10);
    }
    return fail(error, "%s changes faster than it can be read; try again", path);
}

/* Once SQLite has the copies open their names can go, so that a reader leaves nothing behind. */
static void open_copy(struct sql *sql, const char *path, const char *name)
{
    const char *tmpdir = sqlite3_temp_directory ? sqlite3_temp_directory : getenv("TMPDIR");
    char *directory = alloc_format("%s/muster-XXXXXX", tmpdir && *tmpdir ? tmpdir : "/tmp");
    const bool made = mkdtemp(directory) || fail_errno(&sql->error, "cannot create %s", directory);
    char *copy = alloc_format("%s/ledger", directory);
    sql->failed = !made || !copy_whole(path, copy, &sql->error);
    if (!sql->failed) {
        sql_open_as(sql, name, copy, "mode=rw");
        sql_script(sql, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA user_version");
    }
    if (made)
        file_remove_tree(directory);
    free(copy);
    free(directory);
}

void snapshot_open(struct sql *sql, int fd, const char *name)
{
    char *path = file_path_of(fd);
    char head[LOG_HEADER_BYTES];
    if (ledger_lock_exists(fd) || read_head(path, "-wal", head) ||
        read_head(path, "-journal", head))
        open_copy(sql, path, name);
    else /* At rest the file is whole by itself, and a listing need not copy hundreds. */
        sql_open_as(sql, name, path, "immutable=1");
    free(path);
}

static int checkpoint_if_due(void *fd, sqlite3 *handle, const char *database, int log_pages)
{
    struct stat status;
    if (log_pages >= LOG_PAGES && fstat(*(const int *)fd, &status) == 0 &&
        log_pages >= status.st_size / PAGE_BYTES / 2)
        sqlite3_wal_checkpoint(handle, database);
    return SQLITE_OK;
}

void snapshot_space_checkpoints(struct sql *sql, int *fd)
{
    sqlite3_wal_hook(sql->handle, checkpoint_if_due, fd);
}
