#include "replica/replica_log.h"

#include "ledger/recover.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

enum { FORMAT = 1 };

void replica_log_create(struct sql *sql, uint64_t id, const char *name, uint64_t generation,
                        const char *description)
{
    sql_script(sql, "PRAGMA user_version = 1;"
                    "CREATE TABLE self (id INTEGER, name TEXT, generation INTEGER, term INTEGER,"
                    " vote INTEGER, dismissal TEXT, snapshot BLOB, last_index INTEGER,"
                    " former_addresses TEXT);"
                    "CREATE TABLE entry (number INTEGER PRIMARY KEY, term INTEGER, type INTEGER,"
                    " data BLOB)");
    sql_run(
        sql, "INSERT INTO self VALUES (?, ?, ?, ?, 0, '', NULL, 0, '')",
        SQL_WITH(SQL_INT(id), SQL_TEXT(name), SQL_INT(generation), SQL_INT(description != NULL)));
    if (!description)
        return;
    Wire__RaftServer founder = WIRE__RAFT_SERVER__INIT;
    founder.id = id;
    founder.address = proto_borrow(description);
    founder.role = RAFT_VOTER;
    Wire__RaftSnapshot snapshot = WIRE__RAFT_SNAPSHOT__INIT;
    snapshot.index = snapshot.servers_index = snapshot.last_commit = REPLICA_LOG_FOUNDING_INDEX;
    snapshot.term = 1;
    snapshot.servers = (Wire__RaftServer *[]){&founder};
    snapshot.n_servers = 1;
    replica_log_put_snapshot(sql, &snapshot, 0);
}

bool replica_log_read_self(struct sql *sql, struct replica_log_self *self, struct error *error)
{
    *self = (struct replica_log_self){0};
    if (sql_number(sql, "PRAGMA user_version", NULL) > FORMAT)
        return fail(error, "%s is from a newer version of Muster", sql->name);
    sqlite3_stmt *row = sql_query(
        sql, "SELECT id, name, generation, term, vote, dismissal, former_addresses FROM self",
        NULL);
    if (sql_row(sql, row))
        *self =
            (struct replica_log_self){sql_column(row, 0),           sql_column_copy(row, 1, NULL),
                                      sql_column(row, 2),           sql_column(row, 3),
                                      sql_column(row, 4),           sql_column_copy(row, 5, NULL),
                                      sql_column_copy(row, 6, NULL)};
    sqlite3_reset(row);
    return sql_check(sql, error) && (self->id || fail(error, "%s is damaged", sql->name));
}

void replica_log_write_self(struct sql *sql, const struct replica_log_self *self)
{
    sql_run(
        sql,
        "UPDATE self SET generation = ?, term = ?, vote = ?, dismissal = ?, former_addresses = ?",
        SQL_WITH(SQL_INT(self->generation), SQL_INT(self->term), SQL_INT(self->vote),
                 SQL_TEXT(self->dismissal), SQL_TEXT(self->former_addresses)));
}

void replica_log_self_free(struct replica_log_self *self)
{
    free(self->name);
    free(self->dismissal);
    free(self->former_addresses);
    *self = (struct replica_log_self){0};
}

/* These are savepoints, so that a caller may put several changes in one transaction. */
static void begin(struct sql *sql)
{
    sql_run(sql, "SAVEPOINT change", NULL);
}

static void commit(struct sql *sql)
{
    sql_run(sql, "RELEASE change", NULL);
}

void replica_log_append(struct sql *sql, const struct raft_entry *entries, size_t count)
{
    begin(sql);
    for (size_t i = 0; i < count; i++)
        sql_run(sql,
                "INSERT INTO entry VALUES"
                " (1 + coalesce((SELECT max(number) FROM entry), (SELECT last_index FROM self)),"
                " ?, ?, ?)",
                SQL_WITH(SQL_INT(entries[i].term), SQL_INT(entries[i].type),
                         SQL_BLOB(entries[i].buf.base, entries[i].buf.len)));
    commit(sql);
}

void replica_log_truncate(struct sql *sql, uint64_t index)
{
    sql_run(sql, "DELETE FROM entry WHERE number >= ?", SQL_WITH(SQL_INT(index)));
}

uint64_t replica_log_term(struct sql *sql, uint64_t index)
{
    return sql_number(sql, "SELECT term FROM entry WHERE number = ?", SQL_WITH(SQL_INT(index)));
}

uint64_t replica_log_last(struct sql *sql, unsigned type)
{
    return sql_number(sql, "SELECT max(number) FROM entry WHERE type = ?", SQL_WITH(SQL_INT(type)));
}

struct raft_entry *replica_log_load(struct sql *sql, raft_index *first, size_t *count)
{
    const size_t total = sql_number(sql, "SELECT count(*) FROM entry", NULL);
    struct raft_entry *entries = total ? alloc_check(raft_calloc(total, sizeof *entries)) : NULL;
    sqlite3_stmt *rows = sql_query(sql, "SELECT * FROM entry ORDER BY number", NULL);
    for (*count = 0; *count < total && sql_row(sql, rows); ++*count) {
        if (!*count)
            *first = sql_column(rows, 0);
        if (sql_column(rows, 0) != *first + *count)
            sql_note_damage(sql, "log");
        struct raft_entry *entry = &entries[*count];
        const char *bytes = sql_column_bytes(rows, 3, &entry->buf.len);
        entry->buf.base = entry->batch = alloc_check(raft_malloc(entry->buf.len + 1));
        memcpy(entry->buf.base, bytes, entry->buf.len);
        entry->term = sql_column(rows, 1);
        entry->type = (unsigned short)sql_column(rows, 2);
    }
    sqlite3_reset(rows);
    return entries;
}

void replica_log_put_snapshot(struct sql *sql, const Wire__RaftSnapshot *snapshot,
                              unsigned trailing)
{
    struct buffer bytes = {0};
    proto_pack(snapshot, &bytes);
    begin(sql);
    sql_run(sql, "UPDATE self SET snapshot = ?, last_index = ?",
            SQL_WITH(SQL_BLOB(bytes.data, bytes.size), SQL_INT(snapshot->index)));
    sql_run(sql, "DELETE FROM entry WHERE number <= ?",
            SQL_WITH(SQL_INT(trailing ? (int64_t)snapshot->index - trailing : INT64_MAX)));
    commit(sql);
    buffer_free(&bytes);
}

Wire__RaftSnapshot *replica_log_snapshot(struct sql *sql)
{
    sqlite3_stmt *row = sql_query(sql, "SELECT snapshot FROM self WHERE snapshot NOT NULL", NULL);
    Wire__RaftSnapshot *snapshot =
        sql_row(sql, row) ? recover_column(sql, row, 0, &wire__raft_snapshot__descriptor) : NULL;
    sqlite3_reset(row);
    return snapshot;
}
