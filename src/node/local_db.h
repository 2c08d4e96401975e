/* Opens a small SQLite file that one node keeps for itself, and that no other process reads. The
 * voter log and the worker's result spool each have one. */
#pragma once

#include "ledger/sql.h"

/* Makes it if need be, and runs the script. Needs sql_close() even after a failure. */
bool local_db_open(struct sql *sql, const char *path, const char *script, struct error *error);
