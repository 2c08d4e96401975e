#include "ledger/schema.h"

#include "ledger/ledger.h"

/* C promises only 4,095 bytes in a string, but no compiler of ours has a limit. */
#pragma GCC diagnostic ignored "-Woverlength-strings"

/* A new ledger does not take the migrations, which would add a third to the time of a short run.
 * tests/e2e/upgrade.bats checks that both ways give the same tables. */
static const char present_format[] =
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
    "  running INTEGER NOT NULL DEFAULT 0,"
    "  printed INTEGER NOT NULL DEFAULT 0,"
    "  bytes INTEGER DEFAULT 0," /* NULL until job_size.h has measured an older format's job */
    "  ended_unix_ms INTEGER NOT NULL DEFAULT 0,"
    "  name TEXT,"
    "  steering BLOB,"                  /* a wire.Steering */
    "  owner TEXT NOT NULL DEFAULT ''," /* these two are as in the spec */
    "  confined INTEGER NOT NULL DEFAULT 0,"
    "  former_id INTEGER NOT NULL DEFAULT 0,"
    "  reused INTEGER NOT NULL DEFAULT 0,"
    "  end_order INTEGER NOT NULL DEFAULT 0,"
    "  last_loaded INTEGER NOT NULL DEFAULT 0);" /* as in wire.Unfinished */
    "CREATE INDEX open_job ON job (id) WHERE NOT ended;"
    "CREATE INDEX running_job ON job (id) WHERE running;"
    "CREATE INDEX job_of_name ON job (name) WHERE name NOT NULL;"
    "CREATE INDEX job_of_end ON job (end_order);"
    "CREATE TABLE task ("
    "  job INTEGER, id INTEGER,"
    "  seq INTEGER NOT NULL,"
    "  state INTEGER NOT NULL DEFAULT 0,"
    "  attempts INTEGER NOT NULL DEFAULT 0,"
    "  failures INTEGER NOT NULL DEFAULT 0,"
    "  losses INTEGER NOT NULL DEFAULT 0,"
    "  outcome INTEGER,"
    "  args BLOB NOT NULL,"
    "  rest BLOB NOT NULL,"               /* a wire.Task with what no column holds */
    "  count INTEGER NOT NULL DEFAULT 1," /* see range_rows.h */
    "  PRIMARY KEY (job, id)) WITHOUT ROWID;"
    "CREATE INDEX failed_task ON task (job, id) WHERE state = 2;"
    "CREATE TABLE pack (job INTEGER NOT NULL, first INTEGER NOT NULL, count INTEGER NOT NULL,"
    "  seq INTEGER NOT NULL, args BLOB NOT NULL);"
    "CREATE UNIQUE INDEX pack_of_task ON pack (job, first);"
    "CREATE TABLE task_key (job INTEGER, key INTEGER, task INTEGER NOT NULL,"
    "  PRIMARY KEY (job, key)) WITHOUT ROWID;"
    "CREATE TABLE attempt ("
    "  job INTEGER, task INTEGER, number INTEGER,"
    "  slot INTEGER, start_unix_us INTEGER, runtime_us INTEGER,"
    "  exit_code INTEGER, signal INTEGER, trouble TEXT, host TEXT,"
    "  cause INTEGER," /* a wire.Result.Cause */
    "  cpu_us INTEGER, peak_bytes INTEGER, out_end BLOB, err_end BLOB,"
    "  PRIMARY KEY (job, task, number)) WITHOUT ROWID;"
    "CREATE TABLE live (lease INTEGER PRIMARY KEY, job INTEGER NOT NULL, task INTEGER NOT NULL,"
    "  node INTEGER NOT NULL, host TEXT NOT NULL, start_unix_us INTEGER NOT NULL);"
    "CREATE INDEX live_of_task ON live (job, task);"
    /* A kind is a wire.FailureGroup.Kind. Each cause counts its rows in mishap. */
    "CREATE TABLE cause (job INTEGER, kind INTEGER, name TEXT, count INTEGER NOT NULL,"
    "  PRIMARY KEY (job, kind, name)) WITHOUT ROWID;"
    "CREATE TABLE mishap (job INTEGER, kind INTEGER, name TEXT, task INTEGER,"
    "  PRIMARY KEY (job, kind, name, task)) WITHOUT ROWID;"
    /* Outcomes are numbered in the order of acceptance. */
    "CREATE TABLE outcome ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  job INTEGER NOT NULL, task INTEGER NOT NULL,"
    "  halts INTEGER NOT NULL,"
    "  result BLOB NOT NULL);" /* a wire.Result, as in evidence */
    "CREATE INDEX outcome_of_job ON outcome (job);"
    /* The latest outcome of each fingerprint. */
    "CREATE TABLE reuse (owner TEXT, fingerprint BLOB, job INTEGER NOT NULL,"
    "  outcome INTEGER NOT NULL, PRIMARY KEY (owner, fingerprint)) WITHOUT ROWID;"
    "CREATE INDEX reuse_of_job ON reuse (job);"
    "CREATE TABLE evidence (job INTEGER, task INTEGER, result BLOB NOT NULL,"
    "  PRIMARY KEY (job, task));"
    "CREATE TABLE unprinted (job INTEGER, outcome INTEGER, due INTEGER NOT NULL,"
    "  PRIMARY KEY (job, outcome)) WITHOUT ROWID;"
    "CREATE TABLE blob (hash BLOB, job INTEGER, PRIMARY KEY (hash, job)) WITHOUT ROWID;"
    "CREATE INDEX blob_of_job ON blob (job);"
    "CREATE TABLE stage (job INTEGER PRIMARY KEY, head INTEGER NOT NULL, name TEXT NOT NULL);"
    "CREATE INDEX stage_of_head ON stage (head);"
    /* The blob that a stage's task has from its parent, until it succeeds. */
    "CREATE TABLE handoff (job INTEGER, task INTEGER, hash BLOB NOT NULL,"
    "  PRIMARY KEY (job, task)) WITHOUT ROWID;"
    "CREATE INDEX handoff_of_hash ON handoff (hash);"
    /* For these two, see usage_table.h. */
    "CREATE TABLE share (owner TEXT PRIMARY KEY, recent_us INTEGER NOT NULL,"
    "  unix_us INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE usage (owner TEXT, span_s INTEGER, unix_s INTEGER, slot_us INTEGER NOT NULL,"
    "  cpu_us INTEGER NOT NULL, gpu_us INTEGER NOT NULL,"
    "  PRIMARY KEY (owner, span_s, unix_s)) WITHOUT ROWID;"
    "CREATE TABLE member (node INTEGER PRIMARY KEY, name TEXT NOT NULL,"
    "  record BLOB NOT NULL);" /* a wire.Member */
    "CREATE TABLE admission (number INTEGER PRIMARY KEY,"
    "  change BLOB NOT NULL);" /* a wire.AdmissionChange */
    "CREATE TABLE start (number INTEGER PRIMARY KEY, id INTEGER NOT NULL,"
    "  writes INTEGER NOT NULL DEFAULT 0);"
    "PRAGMA user_version = 3;";

/* Entry N takes a ledger from format N to a later one. A released migration never changes. */
static const char *const steps[LEDGER_FORMAT] = {
    present_format,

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
    "CREATE INDEX blob_of_job ON blob (job);"
    "ALTER TABLE job ADD COLUMN bytes INTEGER DEFAULT 0;"
    "ALTER TABLE job ADD COLUMN ended_unix_ms INTEGER NOT NULL DEFAULT 0;"
    "UPDATE job SET bytes = NULL, ended_unix_ms = max(started_unix_us, (SELECT"
    " coalesce(max(start_unix_us + runtime_us), 0) FROM attempt WHERE job = job.id)) / 1000;"
    "ALTER TABLE job ADD COLUMN name TEXT;"
    "CREATE INDEX job_of_name ON job (name) WHERE name NOT NULL;"
    "ALTER TABLE job ADD COLUMN steering BLOB;"
    "ALTER TABLE job ADD COLUMN owner TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE job ADD COLUMN confined INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE attempt ADD COLUMN cause INTEGER;"
    "ALTER TABLE attempt ADD COLUMN cpu_us INTEGER;"
    "ALTER TABLE attempt ADD COLUMN peak_bytes INTEGER;"
    "ALTER TABLE attempt ADD COLUMN out_end BLOB;"
    "ALTER TABLE attempt ADD COLUMN err_end BLOB;"
    "CREATE TABLE reuse (owner TEXT, fingerprint BLOB, job INTEGER NOT NULL,"
    "  outcome INTEGER NOT NULL, PRIMARY KEY (owner, fingerprint)) WITHOUT ROWID;"
    "CREATE INDEX reuse_of_job ON reuse (job);"
    "CREATE TABLE share (owner TEXT PRIMARY KEY, recent_us INTEGER NOT NULL,"
    "  unix_us INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE usage (owner TEXT, span_s INTEGER, unix_s INTEGER, slot_us INTEGER NOT NULL,"
    "  cpu_us INTEGER NOT NULL, gpu_us INTEGER NOT NULL,"
    "  PRIMARY KEY (owner, span_s, unix_s)) WITHOUT ROWID;"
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
    "ALTER TABLE job ADD COLUMN reused INTEGER NOT NULL DEFAULT 0;"
    /* Of two jobs that have ended, the later has the higher number. */
    "ALTER TABLE job ADD COLUMN end_order INTEGER NOT NULL DEFAULT 0;"
    "UPDATE job SET end_order = id WHERE ended AND NOT former_id;"
    "CREATE INDEX job_of_end ON job (end_order);"
    "ALTER TABLE job ADD COLUMN last_loaded INTEGER NOT NULL DEFAULT 0;"
    "PRAGMA user_version = 3;",
};

void schema_update(struct sql *sql)
{
    for (uint64_t format;
         (format = sql_number(sql, "PRAGMA user_version", NULL)) < LEDGER_FORMAT && !sql->failed;) {
        sql_script(sql, "BEGIN");
        sql_script(sql, steps[format]);
        sql_script(sql, "COMMIT");
    }
}
