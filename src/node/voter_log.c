#include "node/voter_log.h"

#include "base/deque.h"
#include "ledger/recover.h"
#include "ledger/voter_table.h"
#include "node/local_db.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <unistd.h>

enum { RETRY_MS = 1000 };

struct voter_log {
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

static bool open_file(struct voter_log *voter_log, struct error *error)
{
    static const char script[] = "PRAGMA synchronous = FULL;" VOTER_TABLE_SCHEMA;
    return local_db_open(&voter_log->sql, voter_log->path, script, error);
}

static void write_all(uv_work_t *work)
{
    struct voter_log *voter_log = work->data;
    struct sql *sql = &voter_log->sql;
    struct replicator *replicator = node_parts(voter_log->node)->replicator;
    if (replicator_enter(replicator))
        replicator_commit_voter_records(replicator, &voter_log->writing);
    voter_log->written = sql->handle || open_file(voter_log, &voter_log->error);
    sql_run(sql, "BEGIN", NULL);
    for (size_t i = 0; voter_log->written && i < voter_log->writing.count; i++)
        voter_table_put(sql, deque_at(&voter_log->writing, i));
    sql_run(sql, "COMMIT", NULL);
    voter_log->written = voter_log->written && sql_check(sql, &voter_log->error);
    if (!voter_log->written)
        sql_close(sql);
    replicator_leave(replicator);
}

void voter_log_close_file(struct voter_log *voter_log)
{
    sql_close(&voter_log->sql);
}

static void on_timer(uv_timer_t *timer);

static void on_written(uv_work_t *work, int status)
{
    (void)status;
    struct voter_log *voter_log = work->data;
    voter_log->busy = false;
    if (voter_log->stopped)
        return;
    if (!voter_log->written && !voter_log->failing) {
        const struct node_hooks *hooks = &node_parts(voter_log->node)->hooks;
        struct error news;
        error_format(&news, "this node does not vote until it can write: %s",
                     voter_log->error.text);
        hooks->warn(hooks->context, news.text);
    }
    voter_log->failing = !voter_log->written;
    if (voter_log->failing || voter_log->waiting.count)
        uv_timer_start(&voter_log->timer, on_timer, voter_log->failing ? RETRY_MS : 0, 0);
    if (voter_log->failing)
        return;
    voter_log->committed += voter_log->writing.count;
    deque_free(&voter_log->writing, proto_free);
    node_step(voter_log->node, &(struct event){EVENT_RECORDED, .writes = voter_log->committed});
}

static void on_timer(uv_timer_t *timer)
{
    struct voter_log *voter_log = timer->data;
    while (voter_log->waiting.count)
        deque_push_back(&voter_log->writing, deque_pop_front(&voter_log->waiting));
    voter_log->busy = true;
    uv_queue_work(timer->loop, &voter_log->work, write_all, on_written);
}

void voter_log_record(struct voter_log *voter_log, const Wire__VoterRecord *voter_record)
{
    deque_push_back(&voter_log->waiting, proto_copy(voter_record));
    if (!voter_log->busy && !uv_is_active((uv_handle_t *)&voter_log->timer))
        uv_timer_start(&voter_log->timer, on_timer, 0, 0);
}

static bool replay(struct voter_log *voter_log, struct error *error)
{
    struct sql *sql = &voter_log->sql;
    sqlite3_stmt *rows = sql_query(sql, "SELECT vow FROM vows", NULL);
    for (Wire__VoterRecord *voter_record;
         sql_row(sql, rows) &&
         (voter_record = recover_column(sql, rows, 0, &wire__voter_record__descriptor));
         proto_free(voter_record))
        node_step(voter_log->node, &(struct event){EVENT_RECALLED, .voter_record = voter_record});
    return sql_check(sql, error);
}

struct voter_log *voter_log_open(struct node *node, const char *path, struct error *error)
{
    struct voter_log *voter_log = alloc_zeroed(1, sizeof *voter_log);
    *voter_log =
        (struct voter_log){.node = node, .path = alloc_string(path), .work.data = voter_log};
    if (access(path, F_OK) == 0 && !(open_file(voter_log, error) && replay(voter_log, error))) {
        voter_log_free(voter_log);
        return NULL;
    }
    uv_timer_init(node_parts(node)->loop, &voter_log->timer);
    voter_log->timer.data = voter_log;
    return voter_log;
}

void voter_log_stop(struct voter_log *voter_log)
{
    if (!voter_log)
        return;
    voter_log->stopped = true;
    uv_timer_stop(&voter_log->timer);
}

void voter_log_free(struct voter_log *voter_log)
{
    if (!voter_log)
        return;
    sql_close(&voter_log->sql);
    deque_free(&voter_log->waiting, proto_free);
    deque_free(&voter_log->writing, proto_free);
    free(voter_log->path);
    free(voter_log);
}
