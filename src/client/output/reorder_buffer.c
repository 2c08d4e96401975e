#include "client/output/reorder_buffer.h"

#include "wire/proto.h"

static void advance(struct holding *holding, const Wire__Piece *piece)
{
    holding->next_task = piece->task->id + (piece->result != NULL);
    holding->stalled = holding->stalled && !piece->result;
}

bool holding_pass(struct holding *holding, const Wire__Piece *piece)
{
    if (piece->task->id == holding->next_task && (holding->count == 0 || holding->stalled)) {
        advance(holding, piece);
        return true;
    }
    if (!holding->sql.name) {
        sql_open_scratch(&holding->sql);
        sql_script(&holding->sql, "CREATE TABLE held (task, arrival, piece,"
                                  " PRIMARY KEY (task, arrival)) WITHOUT ROWID; BEGIN");
    }
    struct buffer bytes = {0};
    proto_pack(piece, &bytes);
    sql_run(&holding->sql, "INSERT INTO held VALUES (?, ?, ?)",
            SQL_WITH(SQL_INT(piece->task->id), SQL_INT(holding->arrivals++),
                     SQL_BLOB(bytes.data, bytes.size)));
    buffer_free(&bytes);
    holding->count++;
    return false;
}

Wire__Piece *holding_take(struct holding *holding, bool skip_gaps)
{
    struct sql *sql = &holding->sql;
    if (holding->count == 0 || (holding->stalled && !skip_gaps))
        return NULL;
    sqlite3_stmt *row = sql_query(sql, "SELECT * FROM held WHERE task <= ? ORDER BY task, arrival",
                                  SQL_WITH(SQL_INT(skip_gaps ? INT64_MAX : holding->next_task)));
    holding->stalled = !sql_row(sql, row);
    if (holding->stalled)
        return NULL;
    size_t size;
    const char *bytes = sql_column_bytes(row, 2, &size);
    Wire__Piece *piece = proto_unpack(&wire__piece__descriptor, bytes, size);
    const uint64_t arrival = sql_column(row, 1);
    sqlite3_reset(row);
    sql_run(sql, "DELETE FROM held WHERE task = ? AND arrival = ?",
            SQL_WITH(SQL_INT(piece->task->id), SQL_INT(arrival)));
    holding->count--;
    advance(holding, piece);
    return piece;
}

void holding_free(struct holding *holding)
{
    sql_close(&holding->sql);
}
