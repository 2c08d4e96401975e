#include "ledger/history.h"

#include "ledger/sql.h"

#include <stdlib.h>

struct history {
    struct sql sql;
};

struct history *history_new(void)
{
    struct history *history = alloc_zeroed(1, sizeof *history);
    sql_open_scratch(&history->sql);
    sql_script(&history->sql,
               "CREATE TABLE past (key BLOB PRIMARY KEY, done, failed) WITHOUT ROWID;"
               "CREATE TABLE place (seq INTEGER PRIMARY KEY, text, failed);"
               "CREATE TABLE redo (id INTEGER PRIMARY KEY, seq, args);"
               "BEGIN");
    return history;
}

void history_add(struct history *history, const void *key, size_t size, bool failed)
{
    sql_run(&history->sql,
            "INSERT INTO past VALUES (?1, 1 - ?2, ?2)"
            " ON CONFLICT (key) DO UPDATE SET done = done + 1 - ?2, failed = failed + ?2",
            SQL_WITH(SQL_BLOB(key, size), SQL_INT(failed)));
}

enum history_match history_claim(struct history *history, const void *key, size_t size)
{
    struct sql *sql = &history->sql;
    const struct sql_value *with_key = SQL_WITH(SQL_BLOB(key, size));
    sql_run(sql, "UPDATE past SET done = done - 1 WHERE key = ? AND done > 0", with_key);
    if (sql->failed || sqlite3_changes(sql->handle))
        return HISTORY_DONE;
    sql_run(sql, "UPDATE past SET failed = failed - 1 WHERE key = ? AND failed > 0", with_key);
    return sqlite3_changes(sql->handle) ? HISTORY_FAILED : HISTORY_NEW;
}

void history_put_place(struct history *history, uint64_t seq, const void *text, size_t size,
                       bool failed)
{
    sql_run(&history->sql, "REPLACE INTO place VALUES (?, ?, ?)",
            SQL_WITH(SQL_INT(seq), SQL_BLOB(text, size), SQL_INT(failed)));
}

static void read_bytes(sqlite3_stmt *row, int column, struct buffer *buffer)
{
    size_t size;
    const char *bytes = sql_column_bytes(row, column, &size);
    buffer_clear(buffer);
    buffer_add(buffer, bytes, size);
}

enum history_match history_get_place(struct history *history, uint64_t seq, struct buffer *text)
{
    sqlite3_stmt *row = sql_query(&history->sql, "SELECT text, failed FROM place WHERE seq = ?",
                                  SQL_WITH(SQL_INT(seq)));
    if (!sql_row(&history->sql, row))
        return HISTORY_NEW;
    read_bytes(row, 0, text);
    const bool failed = sql_column(row, 1);
    sqlite3_reset(row);
    return failed ? HISTORY_FAILED : HISTORY_DONE;
}

void history_add_redo(struct history *history, uint64_t id, uint64_t seq, const void *args,
                      size_t size)
{
    sql_run(&history->sql, "REPLACE INTO redo VALUES (?, ?, ?)",
            SQL_WITH(SQL_INT(id), SQL_INT(seq), SQL_BLOB(args, size)));
}

void history_drop_redo(struct history *history, uint64_t id)
{
    sql_run(&history->sql, "DELETE FROM redo WHERE id = ?", SQL_WITH(SQL_INT(id)));
}

bool history_next_redo(struct history *history, uint64_t *id, uint64_t *seq, struct buffer *args)
{
    sqlite3_stmt *row = sql_query(&history->sql, "SELECT * FROM redo WHERE id > ? ORDER BY id",
                                  SQL_WITH(SQL_INT(*id)));
    if (!sql_row(&history->sql, row))
        return false;
    *id = sql_column(row, 0);
    *seq = sql_column(row, 1);
    read_bytes(row, 2, args);
    sqlite3_reset(row);
    return true;
}

bool history_check(const struct history *history, struct error *error)
{
    return sql_check(&history->sql, error);
}

void history_free(struct history *history)
{
    if (history)
        sql_close(&history->sql);
    free(history);
}
