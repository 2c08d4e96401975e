#include "ledger/job_size.h"

#include "ledger/recover.h"

#include <stdlib.h>
#include <sys/stat.h>

static uint64_t measure_blobs(struct sql *sql, const char *blobs, uint64_t job)
{
    uint64_t bytes = 0;
    sqlite3_stmt *paths =
        sql_query(sql, "SELECT ? || '/' || lower(hex(hash)) FROM blob WHERE job = ?",
                  SQL_WITH(SQL_TEXT(blobs), SQL_INT(job)));
    for (struct stat status; sql_row(sql, paths);)
        if (stat(sql_column_text(paths, 0), &status) == 0)
            bytes += (uint64_t)status.st_size;
    return bytes;
}

bool job_size_upgrade(struct sql *sql, const char *blobs, struct error *error)
{
    size_t count;
    uint64_t *jobs = recover_numbers(
        sql, sql_query(sql, "SELECT id FROM job WHERE bytes IS NULL", NULL), &count);
    sql_script(sql, "BEGIN");
    for (size_t i = 0; i < count; i++)
        sql_run(sql,
                "UPDATE job SET bytes = ?2 + length(spec)"
                " + (SELECT total(?3 + length(args) + length(rest)) FROM task WHERE job = ?1)"
                " + (SELECT total(?3 + length(result)) FROM outcome WHERE job = ?1) WHERE id = ?1",
                SQL_WITH(SQL_INT(jobs[i]), SQL_INT(measure_blobs(sql, blobs, jobs[i])),
                         SQL_INT(JOB_SIZE_ROW_BYTES)));
    sql_script(sql, "COMMIT");
    free(jobs);
    return sql_check(sql, error);
}
