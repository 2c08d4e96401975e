#include "node/local_db.h"

enum { FORMAT = 1 };

bool local_db_open(struct sql *sql, const char *path, const char *script, struct error *error)
{
    sql_open(sql, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    /* With one user the log needs no shared memory, so this is safe on NFS. */
    sql_script(sql, "PRAGMA locking_mode = EXCLUSIVE");
    if (sql_number(sql, "PRAGMA user_version", NULL) > FORMAT)
        return fail(error, "%s is from a newer version of Muster", path);
    sql_script(sql, "PRAGMA journal_mode = WAL; PRAGMA cache_size = -128");
    sql_script(sql, script);
    sql_script(sql, "PRAGMA user_version = 1");
    return sql_check(sql, error);
}
