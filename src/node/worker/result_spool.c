#include "node/worker/result_spool.h"

#include "node/local_db.h"
#include "store/blob.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

enum { FLUSH_MS = 100, RETRY_MS = 1000 };

struct pocket {
    struct sql sql;
    uv_timer_t timer;
    struct map young;      /* results, by lease: most are settled before they are old */
    struct map unwritten;  /* those that were young at the last tick */
    struct buffer dropped; /* leases that are on disk */
    bool failing;
    pocket_warn *warn;
    void *context;
};

struct pocket *pocket_open(uv_loop_t *loop, const char *path, pocket_warn *warn, void *context,
                           struct error *error)
{
    static const char script[] =
        "PRAGMA synchronous = NORMAL;"
        /* The log would creep up to 4 MB, and stay as large as it ever was. */
        "PRAGMA wal_autocheckpoint = 64; PRAGMA journal_size_limit = 262144;"
        "CREATE TABLE IF NOT EXISTS kept (lease INTEGER PRIMARY KEY, result BLOB);"
        /* A table of its own, since the first version wrote none. */
        "CREATE TABLE IF NOT EXISTS digest (lease INTEGER PRIMARY KEY, sha256 BLOB)";
    struct pocket *pocket = alloc_zeroed(1, sizeof *pocket);
    if (!notebook_open(&pocket->sql, path, script, error)) {
        pocket_free(pocket);
        return NULL;
    }
    uv_timer_init(loop, &pocket->timer);
    pocket->timer.data = pocket;
    pocket->warn = warn;
    pocket->context = context;
    return pocket;
}

static void complain(struct pocket *pocket, const char *what, const char *why)
{
    struct error warning;
    error_format(&warning, "%s: %s", what, why);
    pocket->warn(pocket->context, warning.text);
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

void pocket_replay(struct pocket *pocket, bool (*visit)(void *context, const Wire__Result *result),
                   void *context)
{
    struct sql *sql = &pocket->sql;
    sqlite3_stmt *rows = sql_query(
        sql, "SELECT lease, result, sha256 FROM kept LEFT JOIN digest USING (lease)", NULL);
    bool lost = false;
    while (sql_row(sql, rows)) {
        Wire__Result *result = read_result(rows);
        if (!result || !visit(context, result)) {
            pocket_drop(pocket, sql_column(rows, 0));
            lost = true;
        }
        proto_free(result);
    }
    if (lost || sql->failed)
        complain(pocket, "some unsent results are damaged, so their tasks will run again",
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

static void write_old(struct pocket *pocket)
{
    struct sql *sql = &pocket->sql;
    if (pocket->unwritten.count == 0 && pocket->dropped.size == 0) {
        pocket->failing = false;
        return;
    }
    sql_run(sql, "BEGIN", NULL);
    const uint64_t *leases = (const uint64_t *)(const void *)pocket->dropped.data;
    for (size_t i = 0; i < pocket->dropped.size / sizeof *leases; i++) {
        sql_run(sql, "DELETE FROM kept WHERE lease = ?", SQL_WITH(SQL_INT(leases[i])));
        sql_run(sql, "DELETE FROM digest WHERE lease = ?", SQL_WITH(SQL_INT(leases[i])));
    }
    size_t cursor = 0;
    for (const Wire__Result *result;
         !sql->failed && (result = map_next(&pocket->unwritten, &cursor));)
        write_result(sql, result);
    sql_run(sql, "COMMIT", NULL);
    if (sql->failed && !pocket->failing)
        complain(pocket, "unsent results are only in memory until they can be saved",
                 sql->error.text);
    pocket->failing = sql->failed;
    sql->failed = false;
    if (pocket->failing) {
        sqlite3_exec(sql->handle, "ROLLBACK", NULL, NULL, NULL);
        return;
    }
    buffer_free(&pocket->dropped);
    map_free(&pocket->unwritten, proto_free);
}

static void age(struct pocket *pocket)
{
    write_old(pocket);
    size_t cursor = 0;
    for (Wire__Result *result; (result = map_next(&pocket->young, &cursor));)
        map_put(&pocket->unwritten, result->lease, result);
    map_free(&pocket->young, NULL);
}

void pocket_flush(struct pocket *pocket)
{
    age(pocket);
    write_old(pocket);
}

static void on_timer(uv_timer_t *timer)
{
    struct pocket *pocket = timer->data;
    age(pocket);
    if (pocket->unwritten.count || pocket->failing)
        uv_timer_start(timer, on_timer, pocket->failing ? RETRY_MS : FLUSH_MS, 0);
}

static Wire__Result *take_unwritten(struct pocket *pocket, uint64_t lease)
{
    Wire__Result *result = map_take(&pocket->young, lease);
    return result ? result : map_take(&pocket->unwritten, lease);
}

static void flush_soon(struct pocket *pocket)
{
    if (!uv_is_active((uv_handle_t *)&pocket->timer))
        uv_timer_start(&pocket->timer, on_timer, FLUSH_MS, 0);
}

void pocket_keep(struct pocket *pocket, const Wire__Result *result)
{
    proto_free(take_unwritten(pocket, result->lease));
    map_put(&pocket->young, result->lease, proto_copy(result));
    flush_soon(pocket);
}

void pocket_drop(struct pocket *pocket, uint64_t lease)
{
    Wire__Result *unwritten = take_unwritten(pocket, lease);
    if (!unwritten) {
        buffer_add(&pocket->dropped, &lease, sizeof lease);
        flush_soon(pocket);
    }
    proto_free(unwritten);
}

void pocket_free(struct pocket *pocket)
{
    if (!pocket)
        return;
    sql_close(&pocket->sql);
    map_free(&pocket->young, proto_free);
    map_free(&pocket->unwritten, proto_free);
    buffer_free(&pocket->dropped);
    free(pocket);
}
