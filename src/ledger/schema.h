/* The tables of a ledger, and the migrations that bring an older ledger to them. ledger.c calls
 * it as it opens one. docs/reference/limits.md says what each table holds. */
#pragma once

#include "ledger/sql.h"

/* Gives an empty database the tables, or migrates an older ledger, a format to a transaction. */
void schema_update(struct sql *sql);
