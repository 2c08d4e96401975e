#include "node/pocket.h"

#include "ledger/recover.h"
#include "node/notebook.h"
#include "wire/proto.h"

#include <stdlib.h>

enum { FLUSH_MS = 100 };

struct pocket {
    struct sql sql;
    uv_timer_t timer;
    struct map young;      /* results, by lease: most are settled before they are old */
    struct map unwritten;  /* those that were young at the last tick */
    struct buffer dropped; /* leases that are on disk */
};

struct pocket *pocket_open(uv_loop_t *loop, const char *path, struct error *error)
{
    static const char script[] =
        "PRAGMA synchronous = NORMAL;"
        /* The log would creep up to 4 MB, and stay as large as it ever was. */
        "PRAGMA wal_autocheckpoint = 64; PRAGMA journal_size_limit = 262144;"
        "CREATE TABLE IF NOT EXISTS kept (lease INTEGER PRIMARY KEY, result BLOB)";
    struct pocket *pocket = alloc_zeroed(1, sizeof *pocket);
    if (!notebook_open(&pocket->sql, path, script, error)) {
        pocket_free(pocket);
        return NULL;
    }
    uv_timer_init(loop, &pocket->timer);
    pocket->timer.data = pocket;
    return pocket;
}

void pocket_replay(struct pocket *pocket, bool (*visit)(void *context, const Wire__Result *result),
                   void *context)
{
    struct sql *sql = &pocket->sql;
    sqlite3_stmt *rows = sql_query(sql, "SELECT result FROM kept", NULL);
    for (Wire__Result *result;
         sql_row(sql, rows) && (result = recover_column(sql, rows, 0, &wire__result__descriptor));
         proto_free(result))
        if (!visit(context, result))
            pocket_drop(pocket, result->lease);
}

static void write_old(struct pocket *pocket)
{
    struct sql *sql = &pocket->sql;
    if (pocket->unwritten.count == 0 && pocket->dropped.size == 0)
        return;
    sql_run(sql, "BEGIN", NULL);
    const uint64_t *leases = (const uint64_t *)(const void *)pocket->dropped.data;
    for (size_t i = 0; i < pocket->dropped.size / sizeof *leases; i++)
        sql_run(sql, "DELETE FROM kept WHERE lease = ?", SQL_WITH(SQL_INT(leases[i])));
    struct buffer bytes = {0};
    size_t cursor = 0;
    for (const Wire__Result *result; (result = map_next(&pocket->unwritten, &cursor));) {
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
    buffer_free(&pocket->dropped);
    map_free(&pocket->unwritten, proto_free);
}

static void age(struct pocket *pocket)
{
    write_old(pocket);
    map_free(&pocket->unwritten, NULL);
    pocket->unwritten = pocket->young;
    pocket->young = (struct map){0};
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
    if (pocket->unwritten.count)
        uv_timer_start(timer, on_timer, FLUSH_MS, 0);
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
