#include "node/voter_log.h"

#include "base/deque.h"
#include "ledger/recover.h"
#include "node/local_db.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <unistd.h>

enum { RETRY_MS = 1000 };

struct notary {
    struct node *node;
    char *path;
    uv_timer_t timer;
    struct deque waiting;
    uint64_t committed;
    bool busy;
    bool failing;
    bool stopped;
    /* Another thread's, while it is busy. */
    uv_work_t work;
    struct sql sql;
    struct deque writing;
    bool written;
    struct error error;
};

static bool open_file(struct notary *notary, struct error *error)
{
    static const char script[] = "PRAGMA synchronous = FULL;"
                                 "CREATE TABLE IF NOT EXISTS vows (key TEXT PRIMARY KEY, vow BLOB)";
    return notebook_open(&notary->sql, notary->path, script, error);
}

static void write_all(uv_work_t *work)
{
    struct notary *notary = work->data;
    struct sql *sql = &notary->sql;
    notary->written = sql->handle || open_file(notary, &notary->error);
    struct buffer bytes = {0};
    sql_run(sql, "BEGIN", NULL);
    for (size_t i = 0; notary->written && i < notary->writing.count; i++) {
        const Wire__Vow *vow = deque_at(&notary->writing, i);
        buffer_clear(&bytes);
        proto_pack(vow, &bytes);
        if (vow->body_case == WIRE__VOW__BODY__NOT_SET)
            sql_run(sql, "DELETE FROM vows WHERE key = ?", SQL_WITH(SQL_TEXT(vow->key)));
        else
            sql_run(sql, "REPLACE INTO vows VALUES (?, ?)",
                    SQL_WITH(SQL_TEXT(vow->key), SQL_BLOB(bytes.data, bytes.size)));
    }
    sql_run(sql, "COMMIT", NULL);
    buffer_free(&bytes);
    notary->written = notary->written && sql_check(sql, &notary->error);
    if (!notary->written)
        sql_close(sql);
}

static void on_timer(uv_timer_t *timer);

static void on_written(uv_work_t *work, int status)
{
    (void)status;
    struct notary *notary = work->data;
    notary->busy = false;
    if (notary->stopped)
        return;
    if (!notary->written && !notary->failing) {
        const struct node_hooks *hooks = &node_parts(notary->node)->hooks;
        struct error news;
        error_format(&news, "this node does not vote until it can write: %s", notary->error.text);
        hooks->warn(hooks->context, news.text);
    }
    notary->failing = !notary->written;
    if (notary->failing || notary->waiting.count)
        uv_timer_start(&notary->timer, on_timer, notary->failing ? RETRY_MS : 0, 0);
    if (notary->failing)
        return;
    notary->committed += notary->writing.count;
    deque_free(&notary->writing, proto_free);
    node_step(notary->node, &(struct event){EVENT_VOWED, .writes = notary->committed});
}

static void on_timer(uv_timer_t *timer)
{
    struct notary *notary = timer->data;
    while (notary->waiting.count)
        deque_push_back(&notary->writing, deque_pop_front(&notary->waiting));
    notary->busy = true;
    uv_queue_work(timer->loop, &notary->work, write_all, on_written);
}

void notary_record(struct notary *notary, const Wire__Vow *vow)
{
    deque_push_back(&notary->waiting, proto_copy(vow));
    if (!notary->busy && !uv_is_active((uv_handle_t *)&notary->timer))
        uv_timer_start(&notary->timer, on_timer, 0, 0);
}

static bool replay(struct notary *notary, struct error *error)
{
    struct sql *sql = &notary->sql;
    sqlite3_stmt *rows = sql_query(sql, "SELECT vow FROM vows", NULL);
    for (Wire__Vow *vow;
         sql_row(sql, rows) && (vow = recover_column(sql, rows, 0, &wire__vow__descriptor));
         proto_free(vow))
        node_step(notary->node, &(struct event){EVENT_RECALLED, .vow = vow});
    return sql_check(sql, error);
}

struct notary *notary_open(struct node *node, const char *path, struct error *error)
{
    struct notary *notary = alloc_zeroed(1, sizeof *notary);
    *notary = (struct notary){.node = node, .path = alloc_string(path), .work.data = notary};
    if (access(path, F_OK) == 0 && !(open_file(notary, error) && replay(notary, error))) {
        notary_free(notary);
        return NULL;
    }
    uv_timer_init(node_parts(node)->loop, &notary->timer);
    notary->timer.data = notary;
    return notary;
}

void notary_stop(struct notary *notary)
{
    if (!notary)
        return;
    notary->stopped = true;
    uv_timer_stop(&notary->timer);
}

void notary_free(struct notary *notary)
{
    if (!notary)
        return;
    sql_close(&notary->sql);
    deque_free(&notary->waiting, proto_free);
    deque_free(&notary->writing, proto_free);
    free(notary->path);
    free(notary);
}
