/* The table of a node's voter records: in its voter log, or in the ledger of a pool with several
 * coordinators. Failures stick in sql. */
#pragma once

#include "ledger/sql.h"
#include "wire/locks.pb-c.h"

#define VOTER_TABLE_SCHEMA "CREATE TABLE IF NOT EXISTS vows (key TEXT PRIMARY KEY, vow BLOB)"

/* A record with no body removes that of its key. */
void voter_table_put(struct sql *sql, const Wire__VoterRecord *record);
