#include "client/output/reorder_buffer.h"

#include "wire/proto.h"
#include "wire/range.h"

static void advance(struct reorder_buffer *reorder_buffer, const Wire__Piece *piece)
{
    reorder_buffer->next_task = piece->task->id + (piece->result ? range_count(piece->task) : 0);
    reorder_buffer->stalled = reorder_buffer->stalled && !piece->result;
}

bool reorder_buffer_pass(struct reorder_buffer *reorder_buffer, const Wire__Piece *piece)
{
    if (piece->task->id == reorder_buffer->next_task &&
        (reorder_buffer->count == 0 || reorder_buffer->stalled)) {
        advance(reorder_buffer, piece);
        return true;
    }
    if (!reorder_buffer->sql.name) {
        sql_open_scratch(&reorder_buffer->sql);
        sql_script(&reorder_buffer->sql, "CREATE TABLE held (task, arrival, piece,"
                                         " PRIMARY KEY (task, arrival)) WITHOUT ROWID; BEGIN");
    }
    struct buffer bytes = {0};
    proto_pack(piece, &bytes);
    sql_run(&reorder_buffer->sql, "INSERT INTO held VALUES (?, ?, ?)",
            SQL_WITH(SQL_INT(piece->task->id), SQL_INT(reorder_buffer->arrivals++),
                     SQL_BLOB(bytes.data, bytes.size)));
    buffer_free(&bytes);
    reorder_buffer->count++;
    return false;
}

Wire__Piece *reorder_buffer_take(struct reorder_buffer *reorder_buffer, bool skip_gaps)
{
    struct sql *sql = &reorder_buffer->sql;
    if (reorder_buffer->count == 0 || (reorder_buffer->stalled && !skip_gaps))
        return NULL;
    sqlite3_stmt *row =
        sql_query(sql, "SELECT * FROM held WHERE task <= ? ORDER BY task, arrival",
                  SQL_WITH(SQL_INT(skip_gaps ? INT64_MAX : reorder_buffer->next_task)));
    reorder_buffer->stalled = !sql_row(sql, row);
    if (reorder_buffer->stalled)
        return NULL;
    size_t size;
    const char *bytes = sql_column_bytes(row, 2, &size);
    Wire__Piece *piece = proto_unpack(&wire__piece__descriptor, bytes, size);
    const uint64_t arrival = sql_column(row, 1);
    sqlite3_reset(row);
    sql_run(sql, "DELETE FROM held WHERE task = ? AND arrival = ?",
            SQL_WITH(SQL_INT(piece->task->id), SQL_INT(arrival)));
    reorder_buffer->count--;
    advance(reorder_buffer, piece);
    return piece;
}

void reorder_buffer_free(struct reorder_buffer *reorder_buffer)
{
    sql_close(&reorder_buffer->sql);
}
