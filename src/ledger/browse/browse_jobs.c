/* Lists a pool's jobs: all of them in pages, or those that the live views open with. */
#include "ledger/browse/browse.h"

#include "ledger/failure_index.h"
#include "wire/proto.h"
#include "wire/stage_id.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>

/* So that no search holds the coordinator up, a page also ends after this many jobs. */
enum { MAX_SEARCHED_JOBS = 512 };

uint64_t browse_count_jobs(struct sql *sql)
{
    /* SQLite counts a whole table by the pages of its smallest index. */
    return sql_number(
        sql, "SELECT (SELECT count(*) FROM job) - (SELECT count(*) FROM job WHERE id >= ?)",
        SQL_WITH(SQL_INT(stage_id_of(0, 1))));
}

static bool matches(const Wire__JobView *view, const char *search)
{
    if (!search[0])
        return true;
    char *text =
        alloc_format("#%" PRIu64 "\n%s\n%s\n%s", view->id, view->owner, view->name, view->command);
    const bool found = strstr(text, search);
    free(text);
    return found;
}

void browse_jobs(struct sql *sql, const Wire__Request *request, Wire__Response *page)
{
    const size_t limit = request->limit ? MIN(request->limit, BROWSE_PAGE_ROWS) : BROWSE_PAGE_ROWS;
    sqlite3_stmt *rows =
        sql_query(sql, "SELECT id FROM job WHERE id < ? ORDER BY id DESC",
                  SQL_WITH(SQL_INT(request->cursor ? MIN(request->cursor, stage_id_of(0, 1))
                                                   : stage_id_of(0, 1))));
    for (size_t bytes = 0, skipped = 0; sql_row(sql, rows);) {
        page->more =
            page->n_jobs == limit || bytes >= BROWSE_PAGE_BYTES || skipped == MAX_SEARCHED_JOBS;
        if (page->more)
            break;
        page->cursor = sql_column(rows, 0);
        Wire__JobView *view = browse_job(sql, page->cursor, page);
        if (!view)
            continue;
        browse_command(sql, view);
        view = browse_show_to(request, &page->jobs[page->n_jobs - 1]);
        if (matches(view, request->search)) {
            bytes += wire__job_view__get_packed_size(view);
        } else {
            proto_free(page->jobs[--page->n_jobs]);
            skipped++;
        }
    }
    sqlite3_reset(rows);
}

static void add_to_overview(struct sql *sql, sqlite3_stmt *ids, Wire__Response *page)
{
    while (sql_row(sql, ids)) {
        Wire__JobView *view = browse_job(sql, sql_column(ids, 0), page);
        if (!view)
            continue;
        browse_command(sql, view);
        if (strnlen(view->command, FAILURE_INDEX_SHOWN_BYTES + 1) > FAILURE_INDEX_SHOWN_BYTES)
            view->command[FAILURE_INDEX_SHOWN_BYTES] = '\0';
        view->disputes = failure_index_count_disputes(sql, view);
    }
}

/* By the indexes alone, so that only the counts grow with the jobs. A job in stages is
 * unfinished while any stage is. */
#define FIRST_STAGES "SELECT id FROM job INDEXED BY open_job WHERE NOT ended AND id < ?1"
#define ONLY_LATER_STAGES                                                                          \
    "SELECT DISTINCT head AS id FROM job INDEXED BY open_job CROSS JOIN stage ON job = job.id"     \
    " WHERE NOT ended AND job.id >= ?1 AND (SELECT ended FROM job AS first WHERE first.id = head)"

static uint64_t count_open_jobs(struct sql *sql)
{
    return sql_number(sql,
                      "SELECT (SELECT count(*) FROM (" FIRST_STAGES ")) +"
                      " (SELECT count(*) FROM (" ONLY_LATER_STAGES "))",
                      SQL_WITH(SQL_INT(stage_id_of(0, 1))));
}

Wire__Totals *browse_totals(struct sql *sql)
{
    static const char issued[] = "SELECT seq FROM sqlite_sequence WHERE name = ?";
    Wire__Totals *totals = proto_new(&wire__totals__descriptor);
    totals->submitted_jobs = sql_number(sql, issued, SQL_WITH(SQL_TEXT("job")));
    totals->accepted_results = sql_number(sql, issued, SQL_WITH(SQL_TEXT("outcome")));
    totals->kept_jobs = browse_count_jobs(sql);
    totals->open_jobs = count_open_jobs(sql);
    sqlite3_stmt *row = sql_query(sql,
                                  "SELECT sum(tasks), sum(done), sum(failed), sum(min(running,"
                                  " tasks - done - failed)) FROM job WHERE NOT ended",
                                  NULL);
    if (sql_row(sql, row)) {
        totals->done_tasks = sql_column(row, 1);
        totals->failed_tasks = sql_column(row, 2);
        totals->running_tasks = sql_column(row, 3);
        totals->waiting_tasks =
            sql_column(row, 0) - totals->done_tasks - totals->failed_tasks - totals->running_tasks;
    }
    sqlite3_reset(row);
    totals->ledger_bytes =
        sql_number(sql, "PRAGMA page_count", NULL) * sql_number(sql, "PRAGMA page_size", NULL);
    struct statvfs disk;
    if (statvfs(sql->name, &disk) == 0)
        totals->free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    return totals;
}

void browse_overview(struct sql *sql, Wire__Response *page)
{
    static const char open[] =
        "SELECT * FROM (SELECT id FROM (SELECT coalesce(head, id) AS id, 1 AS runs FROM job"
        " INDEXED BY running_job LEFT JOIN stage ON job = id WHERE running AND NOT ended"
        " UNION ALL SELECT id, 0 FROM (" FIRST_STAGES " ORDER BY id LIMIT ?2)"
        " UNION ALL SELECT id, 0 FROM (" ONLY_LATER_STAGES "))"
        " GROUP BY id ORDER BY max(runs) DESC, id LIMIT ?2) ORDER BY 1 DESC";
    static const char ended[] =
        "SELECT id FROM job INDEXED BY job_of_end WHERE end_order > 0 AND ended AND"
        " id NOT IN (" ONLY_LATER_STAGES ") ORDER BY end_order DESC LIMIT ?2";
    const uint64_t later = stage_id_of(0, 1);
    page->all_jobs = browse_count_jobs(sql);
    page->open_jobs = count_open_jobs(sql);
    add_to_overview(sql, sql_query(sql, open, SQL_WITH(SQL_INT(later), SQL_INT(BROWSE_OPEN_JOBS))),
                    page);
    add_to_overview(
        sql, sql_query(sql, ended, SQL_WITH(SQL_INT(later), SQL_INT(BROWSE_ENDED_JOBS))), page);
}
