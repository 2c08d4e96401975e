#include "node/replica/ledger_copy.h"

#include "base/file.h"
#include "node/backup/backup_format.h"
#include "replica/commit.h"
#include "store/blob.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DROP_LIST "DROP TABLE IF EXISTS copied_file"

/* One that is missing was swept after a later commit, which the receiver will get too. */
static void list_files(struct sql *copy, const char *directory)
{
    sql_script(copy, "BEGIN;" DROP_LIST "; CREATE TABLE copied_file (hash BLOB, size INTEGER)");
    sqlite3_stmt *rows =
        sql_query(copy, "SELECT hash FROM blob UNION SELECT hash FROM handoff", NULL);
    while (sql_row(copy, rows)) {
        struct blob blob = {0};
        size_t size;
        const char *hash = sql_column_bytes(rows, 0, &size);
        if (size != sizeof blob.hash)
            continue;
        memcpy(blob.hash, hash, size);
        char *path = alloc_format("%s/" BACKUP_BLOBS "%s", directory, blob_name(&blob).text);
        struct stat status;
        if (stat(path, &status) == 0)
            sql_run(copy, "INSERT INTO copied_file VALUES (?, ?)",
                    SQL_WITH(SQL_BLOB(blob.hash, size), SQL_INT(status.st_size)));
        free(path);
    }
    sql_script(copy, "COMMIT");
}

static bool write_copy(const char *ledger_path, const char *path, struct error *error)
{
    struct sql ledger, copy;
    sql_open(&ledger, ledger_path, SQLITE_OPEN_READONLY);
    sql_open(&copy, path, SQLITE_OPEN_READWRITE);
    sql_script(&copy, "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF");
    bool written = sql_check(&ledger, error) && sql_copy(&copy, &ledger, error);
    sql_close(&ledger);
    char *directory = file_parent(ledger_path);
    if (written)
        list_files(&copy, directory);
    free(directory);
    written = written && sql_check(&copy, error);
    sql_close(&copy);
    return written;
}

char *ledger_copy_make(const char *ledger_path, struct store *store, struct blob *blob,
                       struct error *error)
{
    char *path = store_scratch_pattern(store);
    int fd = mkostemp(path, O_CLOEXEC);
    const bool made = fd >= 0 || fail_errno(error, "cannot create %s", path);
    file_close(&fd);
    if (made && write_copy(ledger_path, path, error) &&
        store_add(store, path, STORE_REFERENCE, blob, error))
        return path;
    if (made)
        unlink(path);
    free(path);
    return NULL;
}

void ledger_copy_open(struct sql *copy, const char *path)
{
    sql_open_as(copy, "the copy of the leader's ledger", path, "immutable=1");
}

size_t ledger_copy_list_files(struct sql *copy, uint64_t *cursor, struct blob *blobs, size_t count)
{
    sqlite3_stmt *rows =
        sql_query(copy,
                  "SELECT rowid, hash, size FROM copied_file WHERE rowid > ? AND length(hash) = ?"
                  " ORDER BY rowid LIMIT ?",
                  SQL_WITH(SQL_INT(*cursor), SQL_INT(STORE_HASH_BYTES), SQL_INT(count)));
    size_t listed = 0;
    for (size_t size; sql_row(copy, rows); listed++) {
        *cursor = sql_column(rows, 0);
        memcpy(blobs[listed].hash, sql_column_bytes(rows, 1, &size), STORE_HASH_BYTES);
        blobs[listed].size = sql_column(rows, 2);
    }
    return listed;
}

bool ledger_copy_install(struct ledger *ledger, const char *path, struct error *error)
{
    struct sql copy, *own = &ledger->sql;
    ledger_copy_open(&copy, path);
    const bool is_ahead = commit_last_applied(&copy) > commit_last_applied(own);
    const bool is_ours = sql_number(&copy, "PRAGMA user_version", NULL) == LEDGER_FORMAT;
    const bool installed =
        sql_check(&copy, error) &&
        (is_ours || fail(error, "the leader's ledger has another format; run the same version")) &&
        (!is_ahead || sql_copy(own, &copy, error));
    sql_close(&copy);
    sql_script(own, DROP_LIST);
    /* The write-ahead log is now as large as the ledger. */
    sqlite3_wal_checkpoint_v2(own->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    return installed && sql_check(own, error);
}
