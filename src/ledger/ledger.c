#include "ledger/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    APPLICATION_ID = 0x4d535452, /* "MSTR" */
    /* After kill -9, the guardian holds the lock until the tasks are gone. */
    LOCK_WAIT_MS = 3000,
    LOCK_RETRY_MS = 10,
};

/* Entry N takes a ledger from format N to N + 1. A released entry never changes. */
static const char *const migrations[LEDGER_FORMAT] = {
    "PRAGMA application_id = 0x4d535452;"
    "CREATE TABLE job ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  spec BLOB NOT NULL," /* a wire.Job */
    "  started_unix_us INTEGER NOT NULL,"
    "  last_task INTEGER NOT NULL DEFAULT 0,"
    "  expected INTEGER NOT NULL DEFAULT 0,"
    "  sealed INTEGER NOT NULL DEFAULT 0,"
    "  paused INTEGER NOT NULL DEFAULT 0,"
    "  cause INTEGER NOT NULL DEFAULT 0," /* a wire.Ended.Cause */
    "  ended INTEGER NOT NULL DEFAULT 0,"
    "  exit_status INTEGER NOT NULL DEFAULT 0,"
    "  trouble TEXT NOT NULL DEFAULT '',"
    "  tasks INTEGER NOT NULL DEFAULT 0,"
    "  done INTEGER NOT NULL DEFAULT 0,"
    "  failed INTEGER NOT NULL DEFAULT 0,"
    "  running INTEGER NOT NULL DEFAULT 0);"
    "CREATE TABLE task ("
    "  job INTEGER, id INTEGER,"
    "  seq INTEGER NOT NULL,"
    "  state INTEGER NOT NULL DEFAULT 0,"
    "  attempts INTEGER NOT NULL DEFAULT 0,"
    "  failures INTEGER NOT NULL DEFAULT 0,"
    "  losses INTEGER NOT NULL DEFAULT 0,"
    "  outcome INTEGER,"
    "  args BLOB NOT NULL,"
    "  rest BLOB NOT NULL," /* a wire.Task with what no column holds */
    "  PRIMARY KEY (job, id)) WITHOUT ROWID;"
    "CREATE TABLE attempt ("
    "  job INTEGER, task INTEGER, number INTEGER,"
    "  slot INTEGER, start_unix_us INTEGER, runtime_us INTEGER,"
    "  exit_code INTEGER, signal INTEGER, trouble TEXT, host TEXT,"
    "  PRIMARY KEY (job, task, number)) WITHOUT ROWID;"
    /* A kind is a wire.Mishap.Kind. Each cause counts its rows in mishap. */
    "CREATE TABLE cause (job INTEGER, kind INTEGER, name TEXT, count INTEGER NOT NULL,"
    "  PRIMARY KEY (job, kind, name)) WITHOUT ROWID;"
    "CREATE TABLE mishap (job INTEGER, kind INTEGER, name TEXT, task INTEGER,"
    "  PRIMARY KEY (job, kind, name, task)) WITHOUT ROWID;"
    /* The rest is used only by a pool. Outcomes are numbered in the order of acceptance. */
    "CREATE TABLE outcome ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  job INTEGER NOT NULL, task INTEGER NOT NULL,"
    "  halts INTEGER NOT NULL,"
    "  result BLOB NOT NULL);" /* a wire.Result */
    "CREATE INDEX failed_task ON task (job, id) WHERE state = 2;"
    "CREATE INDEX open_job ON job (id) WHERE NOT ended;"
    "CREATE INDEX outcome_of_job ON outcome (job);"
    "CREATE TABLE blob (hash BLOB, job INTEGER, PRIMARY KEY (hash, job)) WITHOUT ROWID;"
    "CREATE TABLE stage (job INTEGER PRIMARY KEY, head INTEGER NOT NULL, name TEXT NOT NULL);"
    /* The blob that a stage's task has from its parent, until it succeeds. */
    "CREATE TABLE handoff (job INTEGER, task INTEGER, hash BLOB NOT NULL,"
    "  PRIMARY KEY (job, task)) WITHOUT ROWID;"
    "CREATE INDEX handoff_of_hash ON handoff (hash);"
    "CREATE TABLE member ("
    "  node INTEGER PRIMARY KEY, name TEXT NOT NULL,"
    "  record BLOB NOT NULL);" /* a wire.Member */
    "CREATE TABLE pool (epoch INTEGER NOT NULL);"
    "INSERT INTO pool VALUES (0);"
    "PRAGMA user_version = 1;",
};

/* On the first byte, which SQLite's own locks leave alone. */
static struct flock owner_lock(void)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};
}

bool ledger_is_owned(int fd)
{
    struct flock lock = owner_lock();
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool take_ownership(int fd, const char *path, struct error *error)
{
    struct flock lock = owner_lock();
    for (int waited_ms = 0; fcntl(fd, F_OFD_SETLK, &lock) != 0; waited_ms += LOCK_RETRY_MS) {
        if (errno != EAGAIN && errno != EACCES)
            return fail_errno(error, "cannot lock %s", path);
        if (waited_ms >= LOCK_WAIT_MS)
            return fail(error, "%s is in use by a run that has not ended", path);
        sqlite3_sleep(LOCK_RETRY_MS);
    }
    return true;
}

/* A write-ahead log needs memory that all its users share, which other hosts cannot. */
static bool is_on_network(int fd)
{
    static const uint32_t kinds[] = {
        0x6969 /* NFS */,        0xff534d42 /* CIFS */,  0xfe534d42 /* SMB2 */,
        0x0bd00bd0 /* Lustre */, 0x47504653 /* GPFS */,  0x00c36400 /* Ceph */,
        0x19830326 /* BeeGFS */, 0x5346414f /* AFS */,   0x6b414653 /* kAFS */,
        0x01021997 /* 9P */,     0xaad7aaea /* PanFS */, 0x65735546 /* FUSE */};
    struct statfs system;
    if (fstatfs(fd, &system) != 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if ((uint32_t)system.f_type == kinds[i])
            return true;
    return false;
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

static void migrate(struct sql *sql)
{
    for (uint64_t format = sql_number(sql, "PRAGMA user_version", NULL); format < LEDGER_FORMAT;
         format++) {
        sql_script(sql, "BEGIN");
        sql_script(sql, migrations[format]);
        sql_script(sql, "COMMIT");
    }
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
    sql_open(sql, path, SQLITE_OPEN_READWRITE);
    if (!sql_check(sql, error))
        return false;
    sqlite3_db_config(sql->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (status.st_size && !check_format(sql, owning, error))
        return false;
    sqlite3_db_config(sql->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    if (!owning)
        return true;
    /* An empty file has nothing to lose, so one sync serves all of its set-up. Only now can it
     * be told to give a removed job's space back. */
    const bool empty = status.st_size == 0;
    if (empty) {
        sql_script(sql, "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = FULL");
        migrate(sql);
    }
    sql_script(sql, is_on_network(ledger->fd) ? "PRAGMA journal_mode = TRUNCATE"
                                              : "PRAGMA journal_mode = WAL");
    /* A cache that small runs fill too keeps memory level as a run grows. */
    sql_script(sql, "PRAGMA synchronous = FULL; PRAGMA cache_size = -512");
    migrate(sql);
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
    else if ((!owning || take_ownership(ledger->fd, path, error)) &&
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
    migrate(&ledger->sql);
    if (sql_check(&ledger->sql, error))
        return ledger;
    ledger_close(ledger);
    return NULL;
}

void ledger_close(struct ledger *ledger)
{
    if (!ledger)
        return;
    /* In this order: closing any descriptor of a file drops SQLite's locks on it. */
    sql_close(&ledger->sql);
    if (ledger->fd >= 0)
        close(ledger->fd);
    free(ledger);
}
