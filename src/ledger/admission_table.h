/* Keeps a pool's invitations, enrolments and revocations in the ledger, as the list of changes that
 * link/admissions.h made. They are read back in the same order. One that has the whole state takes
 * the place of those before it. */
#pragma once

#include "ledger/sql.h"
#include "wire/link.pb-c.h"

void admission_table_append(struct sql *sql, const Wire__AdmissionChange *change);
/* Stores the whole log in one transaction, unless the table has rows already. */
bool admission_table_import(struct sql *sql, const Wire__AdmissionLog *log, struct error *error);
NEVER_NULL Wire__AdmissionLog *admission_table_read(struct sql *sql);
