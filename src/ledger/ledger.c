#include "ledger/ledger.h"

#include "ledger/ledger_lock.h"
#include "ledger/snapshot.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { APPLICATION_ID = 0x4d535452 /* "MSTR" */ };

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
    /* A kind is a wire.FailureGroup.Kind. Each cause counts its rows in mishap. */
    "CREATE TABLE cause (job INTEGER, kind INTEGER, name TEXT, count INTEGER NOT NULL,"
    "  PRIMARY KEY (job, kind, name)) WITHOUT ROWID;"
    /* The tasks of each cause. */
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

    /* Each start of a pool's coordinator, with its random id and the writes that it committed. */
    "CREATE TABLE start (number INTEGER PRIMARY KEY, id INTEGER NOT NULL,"
    "  writes INTEGER NOT NULL DEFAULT 0);"
    "INSERT INTO start (number, id) SELECT epoch, 0 FROM pool WHERE epoch;"
    "DROP TABLE pool;"
    /* The last outcome that `run --pool` has printed. */
    "ALTER TABLE job ADD COLUMN printed INTEGER NOT NULL DEFAULT 0;"
    /* Outcomes that `printed` may pass while a list leaves them out. The latest list has those that
       are due. */
    "CREATE TABLE unprinted (job INTEGER, outcome INTEGER, due INTEGER NOT NULL,"
    "  PRIMARY KEY (job, outcome)) WITHOUT ROWID;"
    /* Invitations, enrolments and revocations: each a wire.AdmissionChange. */
    "CREATE TABLE admission (number INTEGER PRIMARY KEY, change BLOB NOT NULL);"
    "PRAGMA user_version = 2;",

    /* A row of task may be a range: see range_rows.h. */
    "ALTER TABLE task ADD COLUMN count INTEGER NOT NULL DEFAULT 1;"
    "CREATE TABLE pack (job INTEGER NOT NULL, first INTEGER NOT NULL, count INTEGER NOT NULL,"
    " seq INTEGER NOT NULL, args BLOB NOT NULL);"
    "CREATE UNIQUE INDEX pack_of_task ON pack (job, first);"
    /* The tasks that were added to an open job. */
    "CREATE TABLE task_key (job INTEGER, key INTEGER, task INTEGER NOT NULL,"
    " PRIMARY KEY (job, key)) WITHOUT ROWID;"
    "CREATE INDEX running_job ON job (id) WHERE running;"
    "CREATE INDEX stage_of_head ON stage (head);"
    "ALTER TABLE job ADD COLUMN name TEXT;"
    "CREATE INDEX job_of_name ON job (name) WHERE name NOT NULL;"
    "ALTER TABLE job ADD COLUMN steering BLOB;"     /* a wire.Steering */
    "ALTER TABLE attempt ADD COLUMN cause INTEGER;" /* a wire.Result.Cause */
    "ALTER TABLE attempt ADD COLUMN cpu_us INTEGER;"
    "ALTER TABLE attempt ADD COLUMN peak_bytes INTEGER;"
    "ALTER TABLE attempt ADD COLUMN out_end BLOB;"
    "ALTER TABLE attempt ADD COLUMN err_end BLOB;"
    /* The attempts that run now. */
    "CREATE TABLE live (lease INTEGER PRIMARY KEY, job INTEGER NOT NULL, task INTEGER NOT NULL,"
    " node INTEGER NOT NULL, host TEXT NOT NULL, start_unix_us INTEGER NOT NULL);"
    "CREATE INDEX live_of_task ON live (job, task);"
    /* The wire.Result of a task's last attempt, if that was killed with its job or has left files.
     */
    "CREATE TABLE evidence (job INTEGER, task INTEGER, result BLOB NOT NULL,"
    " PRIMARY KEY (job, task));"
    /* Stages had consecutive ids, and now have those of wire/stage_id.h. */
    "ALTER TABLE job ADD COLUMN former_id INTEGER NOT NULL DEFAULT 0;"
    "CREATE TEMP TABLE moved (former INTEGER PRIMARY KEY, id);"
    "INSERT INTO moved SELECT job, head + ((job - head) << 40) FROM stage WHERE job != head;"
    "UPDATE job SET former_id = id, id = (SELECT moved.id FROM moved WHERE former = job.id)"
    " WHERE id IN (SELECT former FROM moved);"
    "UPDATE task SET job = (SELECT id FROM moved WHERE former = task.job)"
    " WHERE job IN (SELECT former FROM moved);"
    "UPDATE attempt SET job = (SELECT id FROM moved WHERE former = attempt.job)"
    " WHERE job IN (SELECT former FROM moved);"
    "UPDATE outcome SET job = (SELECT id FROM moved WHERE former = outcome.job)"
    " WHERE job IN (SELECT former FROM moved);"
    "UPDATE blob SET job = (SELECT id FROM moved WHERE former = blob.job)"
    " WHERE job IN (SELECT former FROM moved);"
    "UPDATE handoff SET job = (SELECT id FROM moved WHERE former = handoff.job)"
    " WHERE job IN (SELECT former FROM moved);"
    "UPDATE cause SET job = (SELECT id FROM moved WHERE former = cause.job)"
    " WHERE job IN (SELECT former FROM moved);"
    "UPDATE mishap SET job = (SELECT id FROM moved WHERE former = mishap.job)"
    " WHERE job IN (SELECT former FROM moved);"
    "UPDATE unprinted SET job = (SELECT id FROM moved WHERE former = unprinted.job)"
    " WHERE job IN (SELECT former FROM moved);"
    "UPDATE stage SET job = (SELECT id FROM moved WHERE former = stage.job)"
    " WHERE job IN (SELECT former FROM moved);"
    "DROP TABLE moved;"
    /* Of two jobs that have ended, the later has the higher number. */
    "ALTER TABLE job ADD COLUMN end_order INTEGER NOT NULL DEFAULT 0;"
    "UPDATE job SET end_order = id WHERE ended AND NOT former_id;"
    "CREATE INDEX job_of_end ON job (end_order);"
    "PRAGMA user_version = 3;",
};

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

static void migrate(struct sql *sql)
{
    for (uint64_t format = sql_number(sql, "PRAGMA user_version", NULL); format < LEDGER_FORMAT;
         format++) {
        sql_script(sql, "BEGIN");
        sql_script(sql, migrations[format]);
        sql_script(sql, "COMMIT");
    }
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
        migrate(sql);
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
        migrate(sql);
    }
    sql_script(sql, "PRAGMA journal_mode = WAL");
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
    if (ledger->ledger_lock && ledger->sql.handle && !ledger_lock_holds(ledger->ledger_lock))
        sqlite3_db_config(ledger->sql.handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    /* In this order: closing any descriptor of a file drops SQLite's locks on it. */
    sql_close(&ledger->sql);
    ledger_lock_release(ledger->ledger_lock);
    if (ledger->fd >= 0)
        close(ledger->fd);
    free(ledger);
}
