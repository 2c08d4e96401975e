#include "ledger/admission_table.h"

#include "ledger/recover.h"
#include "wire/proto.h"

static size_t count_rows(struct sql *sql)
{
    return sql_number(sql, "SELECT count(*) FROM admission", NULL);
}

void admission_table_append(struct sql *sql, const Wire__AdmissionChange *change)
{
    struct buffer bytes = {0};
    proto_pack(change, &bytes);
    if (change->body_case == WIRE__ADMISSION_CHANGE__BODY_ALL)
        sql_run(sql, "DELETE FROM admission", NULL);
    sql_run(sql, "INSERT INTO admission (change) VALUES (?)",
            SQL_WITH(SQL_BLOB(bytes.data, bytes.size)));
    buffer_free(&bytes);
}

bool admission_table_import(struct sql *sql, const Wire__AdmissionLog *log, struct error *error)
{
    sql_script(sql, "BEGIN IMMEDIATE");
    if (!count_rows(sql))
        for (size_t i = 0; i < log->n_changes; i++)
            admission_table_append(sql, log->changes[i]);
    sql_script(sql, "COMMIT");
    return sql_check(sql, error);
}

Wire__AdmissionLog *admission_table_read(struct sql *sql)
{
    const size_t count = count_rows(sql);
    Wire__AdmissionLog *log = proto_new(&wire__admission_log__descriptor);
    log->changes = alloc_zeroed(count + 1, sizeof(Wire__AdmissionChange *));
    sqlite3_stmt *rows = sql_query(sql, "SELECT change FROM admission ORDER BY number", NULL);
    for (Wire__AdmissionChange *change;
         sql_row(sql, rows) && log->n_changes < count &&
         (change = recover_column(sql, rows, 0, &wire__admission_change__descriptor));)
        log->changes[log->n_changes++] = change;
    sqlite3_reset(rows);
    return log;
}
