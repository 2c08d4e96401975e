#include "ledger/sql.h"

#include "base/buffer.h"
#include "base/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUSY_TIMEOUT_MS = 10000 };

static bool expect(struct sql *sql, int code, int wanted)
{
    if (code == wanted || sql->failed)
        return !sql->failed;
    sql->failed = true;
    const int cause = sqlite3_system_errno(sql->handle);
    sql->out_of_room =
        code == SQLITE_FULL || (code == SQLITE_IOERR && (cause == ENOSPC || cause == EDQUOT));
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return fail(&sql->error, "%s is damaged, or is no ledger: %s", sql->name,
                    sqlite3_errstr(code));
    const bool from_system = (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause;
    return fail(&sql->error, "cannot use %s: %s", sql->name,
                from_system ? strerror(cause) : sqlite3_errmsg(sql->handle));
}

/* Where the file system has no locks, each of our databases is guarded by another: that of its
 * owner, or of the directory that holds it. */
static int control_file(int fd, int command, ...)
{
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    const int result = fcntl(fd, command, argument);
    if (result >= 0 || (command != F_SETLK && command != F_GETLK) || !lock_is_unsupported(errno))
        return result;
    if (command == F_GETLK)
        ((struct flock *)argument)->l_type = F_UNLCK;
    return 0;
}

static _Thread_local struct {
    bool (*find_room)(void *context);
    void *context;
} on_lack;

void sql_on_lack_of_room(bool (*find_room)(void *context), void *context)
{
    on_lack.find_room = find_room;
    on_lack.context = context;
}

static ssize_t write_at(int fd, const void *bytes, size_t size, off64_t offset)
{
    for (;;) {
        const ssize_t written = pwrite64(fd, bytes, size, offset);
        if (written >= 0 || (errno != ENOSPC && errno != EDQUOT) || !on_lack.find_room)
            return written;
        const int cause = errno;
        if (!on_lack.find_room(on_lack.context)) {
            errno = cause;
            return written;
        }
    }
}

static void replace_system_calls(void)
{
    sqlite3_vfs *system = sqlite3_vfs_find("unix");
    system->xSetSystemCall(system, "fcntl", (sqlite3_syscall_ptr)control_file);
    /* A build of SQLite uses one of these two, with offsets of 64 bits. */
    system->xSetSystemCall(system, "pwrite", (sqlite3_syscall_ptr)write_at);
    system->xSetSystemCall(system, "pwrite64", (sqlite3_syscall_ptr)write_at);
}

static void open_named(struct sql *sql, const char *name, const char *location, int flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (*location)
        pthread_once(&once, replace_system_calls);
    *sql = (struct sql){.name = alloc_string(name)};
    if (expect(sql, sqlite3_open_v2(location, &sql->handle, flags | SQLITE_OPEN_NOMUTEX, NULL),
               SQLITE_OK))
        sqlite3_busy_timeout(sql->handle, BUSY_TIMEOUT_MS);
}

void sql_open(struct sql *sql, const char *path, int flags)
{
    /* SQLite gives names such as ":memory:" and "file:x" a meaning of their own. */
    char *plain = alloc_format("%s%s", *path && *path != '/' ? "./" : "", path);
    open_named(sql, *path ? path : "a temporary file", plain, flags);
    free(plain);
}

void sql_open_as(struct sql *sql, const char *name, const char *path, const char *parameters)
{
    struct buffer uri = {0};
    buffer_add_text(&uri, *path == '/' ? "file:" : "file:./");
    for (; *path; path++)
        buffer_format(&uri, "%%%02x", (unsigned char)*path);
    buffer_format(&uri, "?%s", parameters);
    open_named(sql, name, uri.data, SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI);
    buffer_free(&uri);
}

void sql_open_scratch(struct sql *sql)
{
    sql_open(sql, "", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    sql_script(sql, "PRAGMA journal_mode = OFF; PRAGMA cache_size = -1024");
}

void sql_script(struct sql *sql, const char *text)
{
    if (!sql->failed)
        expect(sql, sqlite3_exec(sql->handle, text, NULL, NULL, NULL), SQLITE_OK);
}

static int bind_value(sqlite3_stmt *query, int index, const struct sql_value *value)
{
    if (value->type == SQLITE_INTEGER)
        return sqlite3_bind_int64(query, index, value->number);
    if (value->type == SQLITE_TEXT)
        return sqlite3_bind_text(query, index, value->bytes, -1, SQLITE_STATIC);
    return sqlite3_bind_blob64(query, index, value->size ? value->bytes : "", value->size,
                               SQLITE_STATIC);
}

sqlite3_stmt *sql_query(struct sql *sql, const char *text, const struct sql_value *values)
{
    if (sql->failed)
        return NULL;
    sqlite3_stmt *query = map_get(&sql->statements, (uintptr_t)text);
    if (!query) {
        if (!expect(sql, sqlite3_prepare_v2(sql->handle, text, -1, &query, NULL), SQLITE_OK))
            return NULL;
        map_put(&sql->statements, (uintptr_t)text, query);
    }
    sqlite3_reset(query);
    for (int i = 0; values && values[i].type; i++)
        expect(sql, bind_value(query, i + 1, &values[i]), SQLITE_OK);
    return query;
}

bool sql_row(struct sql *sql, sqlite3_stmt *query)
{
    if (sql->failed)
        return false;
    const int code = sqlite3_step(query);
    if (code == SQLITE_ROW)
        return true;
    expect(sql, code, SQLITE_DONE);
    sqlite3_reset(query);
    return false;
}

void sql_run(struct sql *sql, const char *text, const struct sql_value *values)
{
    sqlite3_stmt *query = sql_query(sql, text, values);
    while (sql_row(sql, query)) {
    }
}

static sqlite3_stmt *prepare_insert(struct sql *sql, const char *head, size_t width, size_t rows)
{
    const uintptr_t key = (uintptr_t)head + (rows > 1);
    sqlite3_stmt *query = map_get(&sql->statements, key);
    if (query)
        return query;
    struct buffer text = {0};
    buffer_add_text(&text, head);
    for (size_t i = 0; i < width * rows; i++)
        buffer_add_text(&text, i == 0 ? "(?" : i % width ? ",?" : "),(?");
    buffer_add_byte(&text, ')');
    if (expect(sql, sqlite3_prepare_v2(sql->handle, text.data, -1, &query, NULL), SQLITE_OK))
        map_put(&sql->statements, key, query);
    buffer_free(&text);
    return query;
}

void sql_insert(struct sql *sql, const char *head, const struct sql_value *values, size_t width,
                size_t rows)
{
    while (rows && !sql->failed) {
        const size_t taken = rows >= SQL_BATCH_ROWS ? SQL_BATCH_ROWS : 1;
        sqlite3_stmt *query = prepare_insert(sql, head, width, taken);
        for (size_t i = 0; query && i < width * taken; i++)
            expect(sql, bind_value(query, (int)i + 1, values++), SQLITE_OK);
        sql_row(sql, query);
        rows -= taken;
    }
}

uint64_t sql_number(struct sql *sql, const char *text, const struct sql_value *values)
{
    sqlite3_stmt *query = sql_query(sql, text, values);
    if (!sql_row(sql, query))
        return 0;
    const uint64_t number = sql_column(query, 0);
    expect(sql, sqlite3_reset(query), SQLITE_OK);
    return number;
}

uint64_t sql_column(sqlite3_stmt *query, int index)
{
    return (uint64_t)sqlite3_column_int64(query, index);
}

const char *sql_column_bytes(sqlite3_stmt *query, int index, size_t *size)
{
    const char *bytes = sqlite3_column_blob(query, index);
    *size = (size_t)sqlite3_column_bytes(query, index);
    return bytes ? bytes : "";
}

const char *sql_column_text(sqlite3_stmt *query, int index)
{
    const char *text = (const char *)sqlite3_column_text(query, index);
    return text ? text : "";
}

char *sql_column_copy(sqlite3_stmt *query, int index, size_t *size)
{
    size_t unwanted;
    size = size ? size : &unwanted;
    const char *bytes = sql_column_bytes(query, index, size);
    return alloc_bytes(bytes, *size);
}

void sql_note_damage(struct sql *sql, const char *kind)
{
    if (!sql->failed)
        error_format(&sql->error, "%s is damaged: a %s cannot be read", sql->name, kind);
    sql->failed = true;
}

bool sql_copy(struct sql *to, const struct sql *from, struct error *error)
{
    sqlite3_backup *backup =
        to->failed ? NULL : sqlite3_backup_init(to->handle, "main", from->handle, "main");
    const int code = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    return code == SQLITE_DONE ||
           fail(error, "cannot copy %s: %s", from->name, sqlite3_errstr(code));
}

void sql_recover(struct sql *sql)
{
    for (sqlite3_stmt *query = NULL; (query = sqlite3_next_stmt(sql->handle, query));)
        sqlite3_reset(query);
    sqlite3_exec(sql->handle, "ROLLBACK", NULL, NULL, NULL);
    sql->failed = sql->out_of_room = false;
}

bool sql_check(const struct sql *sql, struct error *error)
{
    if (sql->failed)
        *error = sql->error;
    return !sql->failed;
}

bool sql_conclude(struct sql *sql, struct error *error)
{
    if (error ? sql_check(sql, error) : !sql->failed)
        return true;
    sql_recover(sql);
    return false;
}

static void finalize(void *query)
{
    sqlite3_finalize(query);
}

void sql_close(struct sql *sql)
{
    map_free(&sql->statements, finalize);
    sqlite3_close(sql->handle);
    free(sql->name);
    *sql = (struct sql){0};
}
