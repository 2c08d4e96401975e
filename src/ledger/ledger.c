#include "ledger/ledger.h"

#include "ledger/ledger_lock.h"
#include "ledger/schema.h"
#include "ledger/snapshot.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { APPLICATION_ID = 0x4d535452 /* "MSTR" */ };

bool ledger_is_owned(int fd)
{
    return ledger_lock_exists(fd);
}

static bool check_format(struct sql *sql, bool thorough, struct error *error)
{
    const uint64_t application = sql_number(sql, "PRAGMA application_id", NULL);
    const uint64_t format = sql_number(sql, "PRAGMA user_version", NULL);
    const bool blank = !format && !sql_number(sql, "SELECT count(*) FROM sqlite_master", NULL);
    if (!sql_check(sql, error))
        return false;
    if (format > LEDGER_FORMAT && application == APPLICATION_ID)
        return fail(error, "%s is from a newer version of Muster: its format is %d, and ours is %d",
                    sql->name, (int)format, LEDGER_FORMAT);
    if (!blank && application != APPLICATION_ID)
        return fail(error, "%s is a database, but no ledger", sql->name);
    if (thorough && !sql_number(sql, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", NULL))
        return fail(error, "%s is damaged: it fails SQLite's integrity check", sql->name);
    return true;
}

static int refuse_commit_if_taken_over(void *context)
{
    struct ledger *ledger = context;
    if (ledger_lock_holds(ledger->ledger_lock))
        return 0;
    ledger->sql.failed = true;
    error_format(&ledger->sql.error,
                 "another host took over %s while this process was stopped or cut off",
                 ledger->sql.name);
    return 1;
}

/* Other hosts cannot share the index of a write-ahead log, so on a shared file system the owner
 * keeps it in its own memory. The owner's other connections find it there. */
static void open_database(struct ledger *ledger, const char *path)
{
    struct sql *sql = &ledger->sql;
    if (!ledger_lock_is_shared(ledger->fd)) {
        sql_open(sql, path, SQLITE_OPEN_READWRITE);
    } else if (!ledger->ledger_lock) {
        snapshot_open(sql, ledger->fd, path);
    } else {
        sql_open_as(sql, path, path, "vfs=unix-excl");
        if (sql->failed)
            return;
        snapshot_space_checkpoints(sql, &ledger->fd);
        sqlite3_commit_hook(sql->handle, refuse_commit_if_taken_over, ledger);
    }
}

/* Only the owner may change the file. */
static bool migrate_copy(struct sql *sql, struct error *error)
{
    const uint64_t format = sql_number(sql, "PRAGMA user_version", NULL);
    if (format == 0 || format == LEDGER_FORMAT)
        return sql_check(sql, error);
    struct sql copy;
    sql_open_scratch(&copy);
    const bool copied = sql_copy(&copy, sql, error);
    free(copy.name);
    copy.name = alloc_string(sql->name);
    sql_close(sql);
    *sql = copy;
    if (copied)
        schema_update(sql);
    return copied && sql_check(sql, error);
}

static bool attach(struct ledger *ledger, const char *path, bool owning, struct error *error)
{
    struct stat status;
    if (fstat(ledger->fd, &status) != 0 || !S_ISREG(status.st_mode))
        return fail(error, "%s is no regular file, so it cannot be a ledger", path);
    /* SQLite would take a file of one byte for an empty database. */
    if (status.st_size == 1)
        return fail(error, "%s is damaged, or is no ledger", path);
    struct sql *sql = &ledger->sql;
    open_database(ledger, path);
    if (!sql_check(sql, error))
        return false;
    sqlite3_db_config(sql->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (status.st_size && !check_format(sql, owning, error))
        return false;
    sqlite3_db_config(sql->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    if (!owning)
        return migrate_copy(sql, error);
    /* An empty file has nothing to lose, so one sync serves all of its set-up. Only now can it
     * be told to give a removed job's space back. */
    const bool empty = status.st_size == 0;
    if (empty) {
        sql_script(sql, "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = FULL");
        schema_update(sql);
    }
    sql_script(sql, "PRAGMA journal_mode = WAL");
    /* A cache that small runs fill too keeps memory level as a run grows. */
    sql_script(sql, "PRAGMA synchronous = FULL; PRAGMA cache_size = -512");
    schema_update(sql);
    return sql_check(sql, error) &&
           (!empty || fdatasync(ledger->fd) == 0 || fail_errno(error, "cannot sync %s", path));
}

struct ledger *ledger_open(const char *path, enum ledger_access access, struct error *error)
{
    const bool owning = access == LEDGER_OWN;
    struct ledger *ledger = alloc_zeroed(1, sizeof *ledger);
    ledger->fd = open(path, (owning ? O_RDWR | O_CREAT : O_RDONLY) | O_CLOEXEC | O_NONBLOCK, 0600);
    if (ledger->fd < 0)
        error_format_errno(error, "cannot open the ledger %s", path);
    else if ((!owning || (ledger->ledger_lock = ledger_lock_take(ledger->fd, path, error))) &&
             attach(ledger, path, owning, error))
        return ledger;
    ledger_close(ledger);
    return NULL;
}

struct ledger *ledger_open_scratch(struct error *error)
{
    struct ledger *ledger = alloc_zeroed(1, sizeof *ledger);
    ledger->fd = -1;
    sql_open_scratch(&ledger->sql);
    schema_update(&ledger->sql);
    if (sql_check(&ledger->sql, error))
        return ledger;
    ledger_close(ledger);
    return NULL;
}

void ledger_close(struct ledger *ledger)
{
    if (!ledger)
        return;
    if (ledger->ledger_lock && ledger->sql.handle && !ledger_lock_holds(ledger->ledger_lock))
        sqlite3_db_config(ledger->sql.handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    /* In this order: closing any descriptor of a file drops SQLite's locks on it. */
    sql_close(&ledger->sql);
    ledger_lock_release(ledger->ledger_lock);
    if (ledger->fd >= 0)
        close(ledger->fd);
    free(ledger);
}
