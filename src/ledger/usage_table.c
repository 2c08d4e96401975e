#include "ledger/usage_table.h"

#include "wire/proto.h"

enum { MINUTE_S = 60, HOUR_S = 60 * MINUTE_S, DAY_S = 24 * HOUR_S };

/* Rows of each span are kept for so long, and then join those of the next. The last has one row. */
static const struct {
    int64_t span_s;
    int64_t kept_s;
} tiers[] = {{1, HOUR_S},
             {MINUTE_S, INT64_C(2) * DAY_S},
             {HOUR_S, INT64_C(90) * DAY_S},
             {DAY_S, INT64_C(3660) * DAY_S},
             {INT64_MAX, 0}};

#define ADD_TO_ROW                                                                                 \
    " ON CONFLICT (owner, span_s, unix_s) DO UPDATE SET slot_us = slot_us + excluded.slot_us,"     \
    " cpu_us = cpu_us + excluded.cpu_us, gpu_us = gpu_us + excluded.gpu_us"
#define OLD_ROWS " FROM usage WHERE owner = ?1 AND span_s = ?2 AND unix_s < ?3"

static void merge_old_rows(struct sql *sql, const char *owner, uint64_t now_unix_s)
{
    for (size_t i = 0; i + 1 < COUNT_OF(tiers); i++) {
        const int64_t span_s = tiers[i].span_s, before_s = (int64_t)now_unix_s - tiers[i].kept_s;
        sql_run(sql,
                "INSERT INTO usage SELECT owner, ?4, unix_s - unix_s % ?4, slot_us, cpu_us,"
                " gpu_us" OLD_ROWS ADD_TO_ROW,
                SQL_WITH(SQL_TEXT(owner), SQL_INT(span_s), SQL_INT(before_s),
                         SQL_INT(tiers[i + 1].span_s)));
        sql_run(sql, "DELETE" OLD_ROWS,
                SQL_WITH(SQL_TEXT(owner), SQL_INT(span_s), SQL_INT(before_s)));
    }
}

void usage_table_add(struct sql *sql, const Wire__Usage *usage, uint64_t now_unix_s)
{
    sql_run(sql, "REPLACE INTO share VALUES (?, ?, ?)",
            SQL_WITH(SQL_TEXT(usage->owner), SQL_INT(usage->recent_us), SQL_INT(usage->unix_us)));
    const bool is_new_second =
        !sql_number(sql, "SELECT 1 FROM usage WHERE owner = ? AND span_s = 1 AND unix_s = ?",
                    SQL_WITH(SQL_TEXT(usage->owner), SQL_INT(now_unix_s)));
    sql_run(sql, "INSERT INTO usage VALUES (?, 1, ?, ?, ?, ?)" ADD_TO_ROW,
            SQL_WITH(SQL_TEXT(usage->owner), SQL_INT(now_unix_s), SQL_INT(usage->slot_us),
                     SQL_INT(usage->cpu_us), SQL_INT(usage->gpu_us)));
    if (is_new_second)
        merge_old_rows(sql, usage->owner, now_unix_s);
}

void usage_table_sum(struct sql *sql, uint64_t since_unix_s, Wire__Usage *usage)
{
    sqlite3_stmt *row =
        sql_query(sql,
                  "SELECT total(slot_us), total(cpu_us), total(gpu_us) FROM usage WHERE owner = ?1"
                  " AND CASE span_s WHEN ?3 THEN ?2 = 0 ELSE unix_s + span_s > ?2 END",
                  SQL_WITH(SQL_TEXT(usage->owner), SQL_INT(since_unix_s), SQL_INT(INT64_MAX)));
    if (!sql_row(sql, row))
        return;
    usage->slot_us = sql_column(row, 0);
    usage->cpu_us = sql_column(row, 1);
    usage->gpu_us = sql_column(row, 2);
    sqlite3_reset(row);
}

Wire__Usage **usage_table_read_recent(struct sql *sql, size_t *count)
{
    struct buffer list = {0};
    sqlite3_stmt *rows =
        sql_query(sql, "SELECT owner, recent_us, unix_us FROM share ORDER BY owner", NULL);
    while (sql_row(sql, rows)) {
        Wire__Usage *usage = proto_new(&wire__usage__descriptor);
        usage->owner = sql_column_copy(rows, 0, NULL);
        usage->recent_us = (double)sql_column(rows, 1);
        usage->unix_us = sql_column(rows, 2);
        buffer_add(&list, &usage, sizeof(Wire__Usage *));
    }
    *count = list.size / sizeof(Wire__Usage *);
    return (Wire__Usage **)(void *)list.data;
}
