#include "ledger/relist.h"

#include "ledger/apply_state.h"

void relist_prepare(struct sql *sql)
{
    sql_script(sql, "CREATE TEMP TABLE IF NOT EXISTS listed (id INTEGER PRIMARY KEY, args, state,"
                    " attempts, failures, losses, outcome);"
                    "CREATE TEMP TABLE IF NOT EXISTS moved (old INTEGER PRIMARY KEY, new UNIQUE);"
                    "CREATE TEMP TABLE IF NOT EXISTS picked (id INTEGER PRIMARY KEY)");
}

/* The rows about a task that `moved` lacks go. A new id is negative at first, so that no two rows
 * have one key meanwhile. */
#define FOLLOW_MOVES(table, id)                                                                    \
    "DELETE FROM " table " WHERE job = ?1 AND " id " NOT IN (SELECT old FROM moved)",              \
        "UPDATE " table " SET " id " = -(SELECT new FROM moved WHERE old = " table "." id ")"      \
        " WHERE job = ?1 AND " id " IN (SELECT old FROM moved WHERE old != new)",                  \
        "UPDATE " table " SET " id " = -" id " WHERE job = ?1 AND " id " < 0"

/* The first stage's own rows in `task` are the caller's matter. */
static void follow_moves(const struct relist_family *family)
{
    static const char *const of_all[] = {
        FOLLOW_MOVES("attempt", "task"), FOLLOW_MOVES("outcome", "task"),
        FOLLOW_MOVES("mishap", "task"), FOLLOW_MOVES("handoff", "task")};
    static const char *const of_child_stages[] = {
        FOLLOW_MOVES("task", "id"), "UPDATE task SET seq = id WHERE job = ? AND seq != id"};
    for (size_t i = 0; i < family->count; i++) {
        const struct sql_value *job = SQL_WITH(SQL_INT(family->jobs[i]));
        for (size_t k = 0; k < COUNT_OF(of_all); k++)
            sql_run(family->sql, of_all[k], job);
        for (size_t k = 0; i && k < COUNT_OF(of_child_stages); k++)
            sql_run(family->sql, of_child_stages[k], job);
    }
    sql_script(family->sql, "DELETE FROM moved");
}

void relist_begin(const struct relist_family *family)
{
    const struct sql_value *job = SQL_WITH(SQL_INT(family->jobs[0]));
    sql_run(family->sql,
            "INSERT INTO listed SELECT id, args, state, attempts, failures, losses, outcome"
            " FROM task WHERE job = ?",
            job);
    sql_run(family->sql, "DELETE FROM task WHERE job = ?", job);
    sql_run(family->sql, "UPDATE job SET tasks = 0, last_task = 0 WHERE id = ?", job);
}

void relist_offer(const struct relist_family *family, const Wire__Offer *offer)
{
    struct transaction transaction = {.sql = family->sql};
    apply_offer(&transaction, offer);
    apply_job_counts(&transaction, 0);
    buffer_free(&transaction.scratch);
    deque_free(&transaction.blobs, NULL);
}

struct relist_outcome relist_end(const struct relist_family *family, bool by_place)
{
    struct sql *sql = family->sql;
    const struct sql_value *job = SQL_WITH(SQL_INT(family->jobs[0]));
    const uint64_t listed = sql_number(sql, "SELECT count(*) FROM listed", NULL);
    /* The nth task with some arguments is the nth that had them. */
    if (listed)
        sql_run(sql,
                "INSERT INTO moved SELECT max(old), max(new) FROM ("
                " SELECT id AS old, NULL AS new, args, iif(?2, id,"
                "  row_number() OVER (PARTITION BY args ORDER BY id)) AS nth FROM listed"
                " UNION ALL SELECT NULL, id, args, iif(?2, id,"
                "  row_number() OVER (PARTITION BY args ORDER BY id)) FROM task WHERE job = ?1)"
                " GROUP BY args, nth HAVING count(*) = 2",
                SQL_WITH(SQL_INT(family->jobs[0]), SQL_INT(by_place)));
    sql_run(sql,
            "UPDATE task SET (state, attempts, failures, losses, outcome) ="
            " (SELECT state, attempts, failures, losses, outcome FROM moved"
            "  JOIN listed ON listed.id = old WHERE new = task.id)"
            " WHERE job = ? AND id IN (SELECT new FROM moved)",
            job);
    const uint64_t unmoved = sql_number(sql, "SELECT count(*) FROM moved WHERE old = new", NULL);
    const struct relist_outcome outcome = {
        .changed = unmoved != listed ||
                   unmoved != sql_number(sql, "SELECT tasks FROM job WHERE id = ?", job),
        .dropped = sql_number(
            sql,
            "SELECT count(*) FROM listed WHERE state = ? AND id NOT IN (SELECT old FROM moved)",
            SQL_WITH(SQL_INT(LEDGER_DONE)))};
    follow_moves(family);
    sql_script(sql, "DELETE FROM listed");
    return outcome;
}

void relist_pick(const struct relist_family *family, uint64_t task)
{
    if (task)
        sql_run(family->sql, "INSERT OR IGNORE INTO picked VALUES (?)", SQL_WITH(SQL_INT(task)));
    else
        sql_run(family->sql, "INSERT OR IGNORE INTO picked SELECT id FROM task WHERE job = ?",
                SQL_WITH(SQL_INT(family->jobs[0])));
}

void relist_redo(const struct relist_family *family)
{
    struct sql *sql = family->sql;
    const struct sql_value *job = SQL_WITH(SQL_INT(family->jobs[0]));
    sql_run(sql,
            "UPDATE task SET state = 0, attempts = 0, failures = 0, losses = 0, outcome = NULL"
            " WHERE job = ? AND id IN picked",
            job);
    sql_run(sql, "INSERT INTO moved SELECT id, id FROM task WHERE job = ? AND id NOT IN picked",
            job);
    follow_moves(family);
    sql_script(sql, "DELETE FROM picked");
}

void relist_clear(const struct relist_family *family)
{
    const struct sql_value *job = SQL_WITH(SQL_INT(family->jobs[0]));
    sql_run(family->sql, "DELETE FROM task WHERE job = ?", job);
    sql_run(family->sql, "UPDATE job SET sealed = 0 WHERE id = ?", job);
    follow_moves(family);
}

void relist_reopen(const struct relist_family *family)
{
    for (size_t i = 0; i < family->count; i++)
        sql_run(family->sql,
                "UPDATE job SET ended = 0, (last_task, tasks, done, failed) = (SELECT"
                " coalesce(max(id), 0), count(*), count(*) FILTER (WHERE state = ?2),"
                " count(*) FILTER (WHERE state = ?3) FROM task WHERE job = ?1) WHERE id = ?1",
                SQL_WITH(SQL_INT(family->jobs[i]), SQL_INT(LEDGER_DONE), SQL_INT(LEDGER_FAILED)));
}
