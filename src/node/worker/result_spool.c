#include "node/worker/result_spool.h"

#include "node/local_db.h"
#include "store/blob.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

enum { FLUSH_MS = 100, RETRY_MS = 1000 };

struct result_spool {
    struct sql sql;
    uv_timer_t timer;
    struct map young;      /* results, by lease: most are settled before they are old */
    struct map unwritten;  /* those that were young at the last tick */
    struct buffer dropped; /* leases that are on disk */
    bool failing;
    result_spool_warn *warn;
    void *context;
};

struct result_spool *result_spool_open(uv_loop_t *loop, const char *path, result_spool_warn *warn,
                                       void *context, struct error *error)
{
    static const char script[] =
        "PRAGMA synchronous = NORMAL;"
        /* The log would creep up to 4 MB, and stay as large as it ever was. */
        "PRAGMA wal_autocheckpoint = 64; PRAGMA journal_size_limit = 262144;"
        "CREATE TABLE IF NOT EXISTS kept (lease INTEGER PRIMARY KEY, result BLOB);"
        /* A table of its own, since the first version wrote none. */
        "CREATE TABLE IF NOT EXISTS digest (lease INTEGER PRIMARY KEY, sha256 BLOB)";
    struct result_spool *spool = alloc_zeroed(1, sizeof *spool);
    if (!local_db_open(&spool->sql, path, script, error)) {
        result_spool_free(spool);
        return NULL;
    }
    uv_timer_init(loop, &spool->timer);
    spool->timer.data = spool;
    spool->warn = warn;
    spool->context = context;
    return spool;
}

static void complain(struct result_spool *spool, const char *what, const char *why)
{
    struct error warning;
    error_format(&warning, "%s: %s", what, why);
    spool->warn(spool->context, warning.text);
}

/* NULL if the row is damaged. */
static Wire__Result *read_result(sqlite3_stmt *row)
{
    size_t size, digest_size;
    const char *bytes = sql_column_bytes(row, 1, &size);
    const char *digest = sql_column_bytes(row, 2, &digest_size);
    const struct blob found = blob_of_bytes(bytes, size);
    const bool sound = !digest_size || (digest_size == sizeof found.hash &&
                                        memcmp(digest, found.hash, digest_size) == 0);
    return sound ? proto_unpack(&wire__result__descriptor, bytes, size) : NULL;
}

void result_spool_replay(struct result_spool *spool,
                         bool (*visit)(void *context, const Wire__Result *result), void *context)
{
    struct sql *sql = &spool->sql;
    sqlite3_stmt *rows = sql_query(
        sql, "SELECT lease, result, sha256 FROM kept LEFT JOIN digest USING (lease)", NULL);
    bool lost = false;
    while (sql_row(sql, rows)) {
        Wire__Result *result = read_result(rows);
        if (!result || !visit(context, result)) {
            result_spool_drop(spool, sql_column(rows, 0));
            lost = true;
        }
        proto_free(result);
    }
    if (lost || sql->failed)
        complain(spool, "some unsent results are damaged, so their tasks will run again",
                 sql->failed ? sql->error.text : sql->name);
    sql->failed = false;
}

static void write_result(struct sql *sql, const Wire__Result *result)
{
    struct buffer bytes = {0};
    proto_pack(result, &bytes);
    const struct blob digest = blob_of_bytes(bytes.data, bytes.size);
    sql_run(sql, "REPLACE INTO kept VALUES (?, ?)",
            SQL_WITH(SQL_INT(result->lease), SQL_BLOB(bytes.data, bytes.size)));
    sql_run(sql, "REPLACE INTO digest VALUES (?, ?)",
            SQL_WITH(SQL_INT(result->lease), SQL_BLOB(digest.hash, sizeof digest.hash)));
    buffer_free(&bytes);
}

static void write_old(struct result_spool *spool)
{
    struct sql *sql = &spool->sql;
    if (spool->unwritten.count == 0 && spool->dropped.size == 0) {
        spool->failing = false;
        return;
    }
    sql_run(sql, "BEGIN", NULL);
    const uint64_t *leases = (const uint64_t *)(const void *)spool->dropped.data;
    for (size_t i = 0; i < spool->dropped.size / sizeof *leases; i++) {
        sql_run(sql, "DELETE FROM kept WHERE lease = ?", SQL_WITH(SQL_INT(leases[i])));
        sql_run(sql, "DELETE FROM digest WHERE lease = ?", SQL_WITH(SQL_INT(leases[i])));
    }
    size_t cursor = 0;
    for (const Wire__Result *result;
         !sql->failed && (result = map_next(&spool->unwritten, &cursor));)
        write_result(sql, result);
    sql_run(sql, "COMMIT", NULL);
    if (sql->failed && !spool->failing)
        complain(spool, "unsent results are only in memory until they can be saved",
                 sql->error.text);
    spool->failing = sql->failed;
    if (spool->failing) {
        sql_recover(sql);
        return;
    }
    buffer_free(&spool->dropped);
    map_free(&spool->unwritten, proto_free);
}

static void age(struct result_spool *spool)
{
    write_old(spool);
    size_t cursor = 0;
    for (Wire__Result *result; (result = map_next(&spool->young, &cursor));)
        map_put(&spool->unwritten, result->lease, result);
    map_free(&spool->young, NULL);
}

void result_spool_flush(struct result_spool *spool)
{
    age(spool);
    write_old(spool);
}

static void on_timer(uv_timer_t *timer)
{
    struct result_spool *spool = timer->data;
    age(spool);
    if (spool->unwritten.count || spool->failing)
        uv_timer_start(timer, on_timer, spool->failing ? RETRY_MS : FLUSH_MS, 0);
}

static Wire__Result *take_unwritten(struct result_spool *spool, uint64_t lease)
{
    Wire__Result *result = map_take(&spool->young, lease);
    return result ? result : map_take(&spool->unwritten, lease);
}

static void flush_soon(struct result_spool *spool)
{
    if (!uv_is_active((uv_handle_t *)&spool->timer))
        uv_timer_start(&spool->timer, on_timer, FLUSH_MS, 0);
}

void result_spool_keep(struct result_spool *spool, const Wire__Result *result)
{
    proto_free(take_unwritten(spool, result->lease));
    map_put(&spool->young, result->lease, proto_copy(result));
    flush_soon(spool);
}

void result_spool_drop(struct result_spool *spool, uint64_t lease)
{
    Wire__Result *unwritten = take_unwritten(spool, lease);
    if (!unwritten) {
        buffer_add(&spool->dropped, &lease, sizeof lease);
        flush_soon(spool);
    }
    proto_free(unwritten);
}

void result_spool_free(struct result_spool *spool)
{
    if (!spool)
        return;
    sql_close(&spool->sql);
    map_free(&spool->young, proto_free);
    map_free(&spool->unwritten, proto_free);
    buffer_free(&spool->dropped);
    free(spool);
}
