#include "replica/commit.h"

#include "ledger/apply.h"
#include "ledger/recover.h"
#include "ledger/voter_table.h"
#include "wire/proto.h"

/* It goes by the schema, so no kind of write can name a file that the others do not get. */
/* NOLINTNEXTLINE(misc-no-recursion): proto_unpack() has bounded the depth */
static void gather_blobs(const ProtobufCMessage *message, struct arena *arena, struct buffer *blobs)
{
    const ProtobufCMessageDescriptor *kind = message->descriptor;
    if (kind == &wire__blob__descriptor) {
        const Wire__Blob *copy = proto_copy_into(arena, message);
        buffer_add(blobs, &copy, sizeof(Wire__Blob *));
        return;
    }
    for (const ProtobufCFieldDescriptor *field = kind->fields;
         field < kind->fields + kind->n_fields; field++) {
        const void *value = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        if (field->type != PROTOBUF_C_TYPE_MESSAGE ||
            ((field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) &&
             *(const uint32_t *)quantifier != field->id))
            continue;
        const bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;
        ProtobufCMessage *const *parts = is_list ? *(ProtobufCMessage * *const *)value : value;
        for (size_t i = 0; i < (is_list ? *(const size_t *)quantifier : 1); i++)
            if (parts[i])
                gather_blobs(parts[i], arena, blobs);
    }
}

void commit_set_writes(Wire__Commit *commit, const struct buffer *frames, struct arena *arena)
{
    commit->writes = (ProtobufCBinaryData){frames->size, (uint8_t *)frames->data};
    struct arena scratch = {0};
    struct buffer blobs = {0};
    for (size_t at = 0; at < frames->size; arena_clear(&scratch)) {
        const size_t size = proto_frame_size(frames->data + at);
        at += PROTO_FRAME_HEADER_BYTES;
        const Wire__Write *write =
            proto_unpack_into(&scratch, &wire__write__descriptor, frames->data + at, size);
        gather_blobs(&write->base, arena, &blobs);
        commit->removes |= write->body_case == WIRE__WRITE__BODY_REMOVE;
        at += size;
    }
    commit->n_blobs = blobs.size / sizeof(Wire__Blob *);
    if (blobs.size)
        commit->blobs = arena_copy(arena, blobs.data, blobs.size);
    buffer_free(&blobs);
    arena_free(&scratch);
}

static void copy_voter_records(struct sql *from, struct sql *to)
{
    sql_script(to, VOTER_TABLE_SCHEMA "; DELETE FROM vows");
    sqlite3_stmt *rows = sql_query(from, "SELECT vow FROM vows", NULL);
    for (Wire__VoterRecord *record;
         sql_row(from, rows) &&
         (record = recover_column(from, rows, 0, &wire__voter_record__descriptor));
         proto_free(record))
        voter_table_put(to, record);
    sqlite3_reset(rows);
}

static void open_voter_log(struct sql *voter_log, const char *path)
{
    sql_open(voter_log, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    sql_script(voter_log, "PRAGMA locking_mode = EXCLUSIVE; BEGIN;" VOTER_TABLE_SCHEMA);
}

static void close_voter_log(struct sql *voter_log, struct sql *ledger)
{
    sql_script(voter_log, "COMMIT");
    ledger->failed = ledger->failed || !sql_check(voter_log, &ledger->error);
    sql_close(voter_log);
}

void commit_prepare_ledger(struct sql *ledger, uint64_t applied, const char *voter_log)
{
    sql_script(ledger, "BEGIN IMMEDIATE;" VOTER_TABLE_SCHEMA ";"
                       "CREATE TABLE IF NOT EXISTS applied (last_commit INTEGER NOT NULL);"
                       "DELETE FROM applied");
    /* A ledger from a backup has gone on alone, and has not kept these. */
    sql_script(ledger, "UPDATE job SET last_loaded = 0 WHERE last_loaded");
    sql_run(ledger, "INSERT INTO applied VALUES (?)", SQL_WITH(SQL_INT(applied)));
    if (voter_log) {
        struct sql file;
        open_voter_log(&file, voter_log);
        copy_voter_records(&file, ledger);
        close_voter_log(&file, ledger);
    }
    sql_script(ledger, "COMMIT");
}

void commit_export_voter_records(struct sql *ledger, const char *voter_log)
{
    struct sql file;
    open_voter_log(&file, voter_log);
    copy_voter_records(ledger, &file);
    close_voter_log(&file, ledger);
}

uint64_t commit_last_applied(struct sql *ledger)
{
    return sql_number(ledger, "SELECT last_commit FROM applied", NULL);
}

static void apply_rest(struct sql *ledger, const void *context)
{
    const Wire__Commit *commit = context;
    if (commit->start)
        recover_record_start(ledger, commit->start);
    for (size_t i = 0; i < commit->n_voter_records; i++)
        voter_table_put(ledger, commit->voter_records[i]);
    sql_run(ledger, "UPDATE applied SET last_commit = ?", SQL_WITH(SQL_INT(commit->index)));
}

bool commit_apply(struct ledger *ledger, const Wire__Commit *commit, struct deque *loaded,
                  struct error *error)
{
    if (commit->index <= commit_last_applied(&ledger->sql))
        return true;
    const struct buffer frames = {.data = (char *)commit->writes.data, .size = commit->writes.len};
    return apply_writes_with(
        ledger, &frames, &(struct apply_terms){commit->unix_ms, apply_rest, commit}, loaded, error);
}
