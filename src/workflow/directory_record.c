#include "workflow/directory_record.h"

#include "base/console.h"
#include "base/file.h"
#include "host/kernel/file_system.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORD_PATH DIRECTORY_RECORD_FOLDER "/record"

enum {
    FORMAT = 1,
    /* Syncing the file system also waits for what others have written, so few go one by one. */
    MANY_FILES = 256,
    /* How long the clock of another file system may stand still. FAT's tick is 2 s. */
    FOREIGN_TICK_S = 3,
};

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE hash (name PRIMARY KEY, version, hash) WITHOUT ROWID;"
    "CREATE TABLE output (name PRIMARY KEY, fingerprint, job, command, printed, synced, marks,"
    " inputs) WITHOUT ROWID;"
    "PRAGMA user_version = 1;"
    "COMMIT";

struct known_hash {
    struct name_key key;
    struct file_version version;
    uint8_t hash[STORE_HASH_BYTES];
};

static bool take_lock(struct directory_record *record, struct error *error)
{
    record->lock_fd = file_open_lock(DIRECTORY_RECORD_FOLDER);
    if (record->lock_fd >= 0 && flock(record->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    const bool is_busy = record->lock_fd >= 0 && errno == EWOULDBLOCK;
    if (is_busy)
        console_say("waiting for another `muster job` in this directory to end");
    if (is_busy && TEMP_FAILURE_RETRY(flock(record->lock_fd, LOCK_EX)) == 0)
        return true;
    error_format_errno(error, "cannot lock " DIRECTORY_RECORD_FOLDER);
    file_close(&record->lock_fd);
    return false;
}

static void read_exactly(struct sql *sql, sqlite3_stmt *row, int column, void *value, size_t size)
{
    size_t stored;
    const char *bytes = sql_column_bytes(row, column, &stored);
    if (stored == size)
        memcpy(value, bytes, size);
    else
        sql_note_damage(sql, "row");
}

static void *enter_row(struct name_table *table, sqlite3_stmt *row, size_t item_bytes)
{
    size_t size;
    const char *name = sql_column_bytes(row, 0, &size);
    return name_table_enter(table, name, size, item_bytes);
}

static void load(struct directory_record *record)
{
    struct sql *sql = &record->sql;
    sqlite3_stmt *row = sql_query(sql, "SELECT name, version, hash FROM hash", NULL);
    while (sql_row(sql, row)) {
        struct known_hash *known = enter_row(&record->hashes, row, sizeof *known);
        read_exactly(sql, row, 1, &known->version, sizeof known->version);
        read_exactly(sql, row, 2, known->hash, sizeof known->hash);
    }
    row = sql_query(
        sql, "SELECT name, fingerprint, job, command, printed, synced, marks FROM output", NULL);
    while (sql_row(sql, row)) {
        struct made_output *made = enter_row(&record->outputs, row, sizeof *made);
        read_exactly(sql, row, 1, &made->fingerprint, sizeof made->fingerprint);
        made->job = sql_column(row, 2);
        made->command = sql_column(row, 3);
        made->printed = sql_column(row, 4);
        made->is_synced = sql_column(row, 5);
        const char *marks = sql_column_bytes(row, 6, &made->marks_size);
        made->marks = arena_copy(&record->outputs.arena, marks, made->marks_size);
    }
}

static bool open_folder(struct directory_record *record, struct error *error)
{
    if (mkdir(DIRECTORY_RECORD_FOLDER, 0777) == 0)
        file_create(DIRECTORY_RECORD_FOLDER "/.gitignore", O_EXCL, 0666, "*\n", 2);
    else if (errno != EEXIST)
        return fail_errno(error, "cannot make " DIRECTORY_RECORD_FOLDER " in the job's directory");
    if (!take_lock(record, error))
        return false;
    file_remove_tree(DIRECTORY_RECORD_SCRATCH);
    if (mkdir(DIRECTORY_RECORD_SCRATCH, 0777) != 0)
        return fail_errno(error, "cannot make " DIRECTORY_RECORD_SCRATCH);
    sql_open(&record->sql, RECORD_PATH, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    /* In this mode the log needs no shared memory, which a network file system lacks. */
    sql_script(&record->sql, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                             "PRAGMA synchronous = NORMAL");
    return true;
}

bool directory_record_open(struct directory_record *record, bool has_folder, struct error *error)
{
    *record = (struct directory_record){.lock_fd = -1};
    if (!has_folder)
        sql_open_scratch(&record->sql);
    else if (!open_folder(record, error))
        return false;
    const uint64_t format = sql_number(&record->sql, "PRAGMA user_version", NULL);
    if (format > FORMAT)
        return fail(error, RECORD_PATH " has format %" PRIu64 ", from a later Muster than this",
                    format);
    if (!format)
        sql_script(&record->sql, schema);
    load(record);
    return directory_record_check(record, error) ||
           fail_wrap(error, "%s; if you remove " RECORD_PATH "*, every task runs again",
                     error->text);
}

bool directory_record_check(const struct directory_record *record, struct error *error)
{
    return sql_check(&record->sql, error);
}

static bool sync_outputs(struct directory_record *record, struct error *error)
{
    const struct words *paths = &record->unsynced;
    const bool all_at_once = paths->count >= MANY_FILES;
    if (all_at_once && !file_system_sync(record->lock_fd))
        return fail_errno(error, "cannot sync the job's directory");
    file_status_of_fd(&record->clock, record->lock_fd);
    for (size_t i = 0; i < paths->count; i++) {
        struct file_status status;
        if (file_status_read(&status, paths->items[i]) &&
            !(all_at_once && status.device == record->clock.device) &&
            !file_sync(paths->items[i]) && errno != EACCES)
            return fail_errno(error, "cannot sync %s", paths->items[i]);
    }
    return true;
}

bool directory_record_save(struct directory_record *record, struct error *error)
{
    struct sql *sql = &record->sql;
    if (record->lock_fd < 0)
        return true;
    if (!sync_outputs(record, error))
        return false;
    words_free(&record->unsynced);
    sql_run(sql, "BEGIN", NULL);
    for (const struct made_output *made; (made = deque_pop_front(&record->confirmed));)
        sql_run(sql, "UPDATE output SET synced = 1, job = ? WHERE name = ?",
                SQL_WITH(SQL_INT(made->job), SQL_TEXT(made->key.name)));
    for (const struct known_hash *known; (known = deque_pop_front(&record->unsaved));)
        sql_run(sql, "REPLACE INTO hash VALUES (?, ?, ?)",
                SQL_WITH(SQL_TEXT(known->key.name),
                         SQL_BLOB(&known->version, sizeof known->version),
                         SQL_BLOB(known->hash, sizeof known->hash)));
    sql_run(sql, "COMMIT", NULL);
    return directory_record_check(record, error);
}

void directory_record_close(struct directory_record *record)
{
    sql_close(&record->sql);
    if (record->lock_fd >= 0)
        file_remove_tree(DIRECTORY_RECORD_SCRATCH);
    file_close(&record->lock_fd);
    name_table_free(&record->hashes);
    name_table_free(&record->outputs);
    deque_free(&record->unsaved, NULL);
    deque_free(&record->confirmed, NULL);
    words_free(&record->unsynced);
}

bool directory_record_find_hash(const struct directory_record *record, const char *name,
                                const struct file_version *version, struct blob *blob)
{
    const struct known_hash *known = name_table_find(&record->hashes, name, strlen(name));
    if (!known || memcmp(&known->version, version, sizeof *version) != 0)
        return false;
    memcpy(blob->hash, known->hash, sizeof blob->hash);
    blob->size = version->size;
    return true;
}

static bool is_past(const struct file_status *status, const struct file_status *clock)
{
    const int64_t tick_ns =
        status->device == clock->device ? 0 : FOREIGN_TICK_S * INT64_C(1000000000);
    return status->version.changed_ns < clock->version.changed_ns - tick_ns;
}

/* The time is the file system's own, whose clock may be a server's and may tick slowly. */
bool directory_record_has_settled(struct directory_record *record, const struct file_status *status)
{
    return is_past(status, &record->clock) ||
           (record->lock_fd >= 0 && futimens(record->lock_fd, NULL) == 0 &&
            file_status_of_fd(&record->clock, record->lock_fd) && is_past(status, &record->clock));
}

void directory_record_note_hash(struct directory_record *record, const char *name,
                                const struct file_version *version, const struct blob *blob)
{
    struct known_hash *known = name_table_enter(&record->hashes, name, strlen(name), sizeof *known);
    known->version = *version;
    memcpy(known->hash, blob->hash, sizeof known->hash);
    deque_push_back(&record->unsaved, known);
}

const struct made_output *directory_record_find(const struct directory_record *record,
                                                const char *name)
{
    const struct made_output *made = name_table_find(&record->outputs, name, strlen(name));
    return made && made->marks ? made : NULL;
}

void directory_record_put(struct directory_record *record, const struct made_output *made,
                          const struct buffer *input_hashes)
{
    const char *name = made->key.name;
    struct made_output *kept = name_table_enter(&record->outputs, name, strlen(name), sizeof *kept);
    const struct name_key key = kept->key;
    *kept = *made;
    kept->key = key;
    kept->marks = arena_copy(&record->outputs.arena, made->marks, made->marks_size);
    sql_run(&record->sql, "REPLACE INTO output VALUES (?, ?, ?, ?, ?, 0, ?, ?)",
            SQL_WITH(SQL_TEXT(name), SQL_BLOB(&made->fingerprint, sizeof made->fingerprint),
                     SQL_INT(made->job), SQL_INT(made->command), SQL_INT(made->printed),
                     SQL_BLOB(made->marks, made->marks_size),
                     SQL_BLOB(input_hashes->data, input_hashes->size)));
}

void directory_record_read_input_hashes(struct directory_record *record, const char *name,
                                        struct buffer *input_hashes)
{
    sqlite3_stmt *row = sql_query(&record->sql, "SELECT inputs FROM output WHERE name = ?",
                                  SQL_WITH(SQL_TEXT(name)));
    while (sql_row(&record->sql, row)) {
        size_t size;
        const char *bytes = sql_column_bytes(row, 0, &size);
        buffer_add(input_hashes, bytes, size);
    }
}

void directory_record_forget(struct directory_record *record, const char *name)
{
    struct made_output *made = name_table_find(&record->outputs, name, strlen(name));
    if (made)
        made->marks = NULL;
    sql_run(&record->sql, "DELETE FROM output WHERE name = ?", SQL_WITH(SQL_TEXT(name)));
}

void directory_record_confirm(struct directory_record *record, struct listing listing, uint64_t job)
{
    const char *name = listing.files[0]->name;
    struct made_output *made = name_table_find(&record->outputs, name, strlen(name));
    made->job = job;
    deque_push_back(&record->confirmed, made);
    for (size_t i = 0; i < listing.count; i++)
        words_add(&record->unsynced, listing.files[i]->name);
    words_adopt(&record->unsynced, file_parent(name));
}
