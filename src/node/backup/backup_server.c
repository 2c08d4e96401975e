#include "node/backup/backup_server.h"

#include "base/file.h"

#include <stdlib.h>

enum { STEPS_PER_CHECK = 100000 }; /* of SQLite's, between looks at whether to go on */

static int is_abandoned(void *server)
{
    return ((struct backup_server *)server)->abandoned;
}

static bool open_writer(struct backup_server *server)
{
    struct sql ledger;
    sql_open(&ledger, server->ledger_path, SQLITE_OPEN_READONLY);
    if (!ledger.failed)
        sqlite3_progress_handler(ledger.handle, STEPS_PER_CHECK, is_abandoned, server);
    char *directory = file_parent(server->ledger_path);
    server->writer = backup_writer_open(directory, &ledger, &server->error);
    free(directory);
    sql_close(&ledger);
    return server->writer;
}

static void make_part(uv_work_t *work)
{
    struct backup_server *server = work->data;
    server->failed = !(server->writer || open_writer(server)) ||
                     !backup_writer_next(server->writer, &server->part, &server->error);
}

static void close_writer(uv_work_t *work)
{
    struct backup_server *server = work->data;
    backup_writer_close(server->writer);
    server->writer = NULL;
    buffer_free(&server->part);
}

static void on_closed(uv_work_t *work, int status)
{
    (void)status;
    struct backup_server *server = work->data;
    server->state = BACKUP_SERVER_IDLE;
    store_hold_sweeps(server->store, false);
    if (server->stopped)
        return;
    server->ended(server->context);
    server->ready(server->context);
}

static void queue(struct backup_server *server, uv_work_cb work, uv_after_work_cb after)
{
    server->state = BACKUP_SERVER_WORKING;
    server->work.data = server;
    uv_queue_work(server->loop, &server->work, work, after);
}

static void abandon(struct backup_server *server)
{
    server->abandoned = true;
    if (server->state == BACKUP_SERVER_READY)
        queue(server, close_writer, on_closed);
}

static void on_part(uv_work_t *work, int status)
{
    (void)status;
    struct backup_server *server = work->data;
    server->state = BACKUP_SERVER_READY;
    if (server->abandoned)
        abandon(server);
    else
        server->ready(server->context);
}

static void hand_over(struct backup_server *server, Wire__Response *response)
{
    response->backup.len = server->part.size;
    response->backup.data = (uint8_t *)buffer_take(&server->part);
    response->cursor = server->sent_bytes += response->backup.len;
    response->more = !backup_writer_is_done(server->writer);
    response->spoilt_files = backup_writer_spoilt(server->writer);
}

bool backup_server_fill(struct backup_server *server, uint64_t peer, const Wire__Request *request,
                        Wire__Response *response)
{
    if (server->state == BACKUP_SERVER_IDLE && !request->cursor) {
        server->peer = peer;
        server->sent_bytes = 0;
        server->abandoned = false;
        store_hold_sweeps(server->store, true);
        queue(server, make_part, on_part);
    }
    const bool is_own =
        server->state != BACKUP_SERVER_IDLE && !server->abandoned && server->peer == peer;
    if (is_own ? request->cursor != server->sent_bytes : request->cursor != 0) {
        response->refusal = alloc_string("the backup was interrupted; begin it again");
        return true;
    }
    if (!is_own || server->state != BACKUP_SERVER_READY)
        return false;
    if (server->failed)
        response->refusal = alloc_format("at the coordinator: %s", server->error.text);
    else
        hand_over(server, response);
    if (response->more)
        queue(server, make_part, on_part);
    else
        abandon(server);
    return true;
}

void backup_server_peer_gone(struct backup_server *server, uint64_t peer)
{
    if (server->peer == peer)
        abandon(server);
}

void backup_server_stop(struct backup_server *server)
{
    server->stopped = true;
    abandon(server);
}
