#include "node/journal.h"

#include "ledger/recover.h"
#include "wire/proto.h"

#include <stdlib.h>

enum { FORMAT = 1, FLUSH_MS = 100 };

struct journal {
    struct sql sql;
    uv_timer_t timer;
    struct map unwritten;  /* results, by lease */
    struct buffer dropped; /* leases that are on disk */
};

struct journal *journal_open(uv_loop_t *loop, const char *path, struct error *error)
{
    struct journal *journal = alloc_zeroed(1, sizeof *journal);
    struct sql *sql = &journal->sql;
    sql_open(sql, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    /* With one user the log needs no shared memory, so this is safe on NFS. */
    sql_script(sql, "PRAGMA locking_mode = EXCLUSIVE");
    const bool newer = sql_number(sql, "PRAGMA user_version", NULL) > FORMAT;
    if (newer)
        error_format(error, "%s is from a newer version of Muster", path);
    else
        sql_script(sql, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                        "PRAGMA cache_size = -128; PRAGMA user_version = 1;"
                        "CREATE TABLE IF NOT EXISTS kept (lease INTEGER PRIMARY KEY, result BLOB)");
    if (newer || !sql_check(sql, error)) {
        journal_free(journal);
        return NULL;
    }
    uv_timer_init(loop, &journal->timer);
    journal->timer.data = journal;
    return journal;
}

void journal_replay(struct journal *journal,
                    bool (*visit)(void *context, const Wire__Result *result), void *context)
{
    struct sql *sql = &journal->sql;
    sqlite3_stmt *rows = sql_query(sql, "SELECT result FROM kept", NULL);
    for (Wire__Result *result;
         sql_row(sql, rows) && (result = recover_column(sql, rows, 0, &wire__result__descriptor));
         proto_free(result))
        if (!visit(context, result))
            journal_drop(journal, result->lease);
}

void journal_flush(struct journal *journal)
{
    struct sql *sql = &journal->sql;
    if (journal->unwritten.count == 0 && journal->dropped.size == 0)
        return;
    sql_run(sql, "BEGIN", NULL);
    const uint64_t *leases = (const uint64_t *)(const void *)journal->dropped.data;
    for (size_t i = 0; i < journal->dropped.size / sizeof *leases; i++)
        sql_run(sql, "DELETE FROM kept WHERE lease = ?", SQL_WITH(SQL_INT(leases[i])));
    struct buffer bytes = {0};
    size_t cursor = 0;
    for (const Wire__Result *result; (result = map_next(&journal->unwritten, &cursor));) {
        buffer_clear(&bytes);
        proto_pack(result, &bytes);
        sql_run(sql, "REPLACE INTO kept VALUES (?, ?)",
                SQL_WITH(SQL_INT(result->lease), SQL_BLOB(bytes.data, bytes.size)));
    }
    sql_run(sql, "COMMIT", NULL);
    if (sql->failed)
        sqlite3_exec(sql->handle, "ROLLBACK", NULL, NULL, NULL);
    sql->failed = false;
    buffer_free(&bytes);
    buffer_free(&journal->dropped);
    map_free(&journal->unwritten, proto_free);
}

static void on_timer(uv_timer_t *timer)
{
    journal_flush(timer->data);
}

static void flush_soon(struct journal *journal)
{
    if (!uv_is_active((uv_handle_t *)&journal->timer))
        uv_timer_start(&journal->timer, on_timer, FLUSH_MS, 0);
}

void journal_keep(struct journal *journal, const Wire__Result *result)
{
    proto_free(map_take(&journal->unwritten, result->lease));
    map_put(&journal->unwritten, result->lease, proto_copy(result));
    flush_soon(journal);
}

void journal_drop(struct journal *journal, uint64_t lease)
{
    Wire__Result *unwritten = map_take(&journal->unwritten, lease);
    if (!unwritten) {
        buffer_add(&journal->dropped, &lease, sizeof lease);
        flush_soon(journal);
    }
    proto_free(unwritten);
}

void journal_free(struct journal *journal)
{
    if (!journal)
        return;
    sql_close(&journal->sql);
    map_free(&journal->unwritten, proto_free);
    buffer_free(&journal->dropped);
    free(journal);
}
