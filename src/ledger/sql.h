/* A thin layer over SQLite, for every database of Muster's. It caches prepared statements, and
 * keeps the first failure: after that every call does nothing, so a caller checks once, at the
 * end, with sql_check(). One thread at a time may use a connection. */
#pragma once

#include "base/error.h"
#include "base/map.h"

#include <sqlite3.h>

struct sql {
    sqlite3 *handle;
    char *name; /* for messages */
    struct map statements;
    bool failed;
    bool out_of_room; /* that failure was a full disk or quota */
    struct error error;
};

struct sql_value {
    int type; /* SQLITE_INTEGER, SQLITE_TEXT or SQLITE_BLOB */
    int64_t number;
    const void *bytes;
    size_t size;
};

#define SQL_INT(value)                                                                             \
    {                                                                                              \
        .type = SQLITE_INTEGER, .number = (int64_t)(value)                                         \
    }
#define SQL_TEXT(text)                                                                             \
    {                                                                                              \
        .type = SQLITE_TEXT, .bytes = (text)                                                       \
    }
#define SQL_BLOB(data, length)                                                                     \
    {                                                                                              \
        .type = SQLITE_BLOB, .bytes = (data), .size = (length)                                     \
    }
/* The values of a statement's parameters, which must outlive its rows. */
#define SQL_WITH(...) ((const struct sql_value[]){__VA_ARGS__, {0}})

/* An expression for this machine's wall clock. */
#define SQL_NOW_UNIX_MS "CAST((julianday() - 2440587.5) * 86400000 AS INTEGER)"

void sql_open(struct sql *sql, const char *path, int flags);
/* Opens an existing file with the parameters of a URI. Messages call it name. */
void sql_open_as(struct sql *sql, const char *name, const char *path, const char *parameters);
/* A database that is gone when closed, and in a file only past a few megabytes. */
void sql_open_scratch(struct sql *sql);
void sql_script(struct sql *sql, const char *text);
/* text is a literal, since its address finds the cached statement. values may be NULL. */
sqlite3_stmt *sql_query(struct sql *sql, const char *text, const struct sql_value *values);
/* Steps to the next row. A query that is left early needs sqlite3_reset(). */
bool sql_row(struct sql *sql, sqlite3_stmt *query);
void sql_run(struct sql *sql, const char *text, const struct sql_value *values);
/* One statement for this many rows costs half of one for each. */
enum { SQL_BATCH_ROWS = 32 };
/* head is a literal that ends with VALUES. values has width for each row, and no end mark. */
void sql_insert(struct sql *sql, const char *head, const struct sql_value *values, size_t width,
                size_t rows);
/* The first column of the first row, or 0. */
uint64_t sql_number(struct sql *sql, const char *text, const struct sql_value *values);
uint64_t sql_column(sqlite3_stmt *query, int index);
/* These two are never NULL. */
const char *sql_column_bytes(sqlite3_stmt *query, int index, size_t *size);
const char *sql_column_text(sqlite3_stmt *query, int index);
/* The caller frees it. A NUL follows the bytes. size may be NULL. */
NEVER_NULL char *sql_column_copy(sqlite3_stmt *query, int index, size_t *size);
/* Records as the failure that a stored thing of that kind cannot be read. */
void sql_note_damage(struct sql *sql, const char *kind);
/* Replaces the whole of one database with the other. */
bool sql_copy(struct sql *to, const struct sql *from, struct error *error);
/* Ends any transaction, and forgets the failure. */
void sql_recover(struct sql *sql);
bool sql_check(const struct sql *sql, struct error *error);
/* Both of those, for a reader whose failure should spoil one answer and not the next. It ends a
 * transaction only after a failure. error may be NULL. */
bool sql_conclude(struct sql *sql, struct error *error);
/* From now on, a write of this thread that finds the disk full calls find_room, and is repeated if
 * that returns true. NULL ends it. */
void sql_on_lack_of_room(bool (*find_room)(void *context), void *context);
void sql_close(struct sql *sql);
