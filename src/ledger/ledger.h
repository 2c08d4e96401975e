/* Opens the ledger: the SQLite file that records jobs, tasks, attempts and results. A pool's
 * coordinator has one, and so has each local run. One process at a time owns it, and migrates it
 * to the current format when it opens it. Others may only read, and migrate a copy if need be.
 * ledger.c has the schema, and apply.h does the writing. */
#pragma once

#include "ledger/sql.h"

enum { LEDGER_FORMAT = 3 };

enum ledger_access {
    LEDGER_READ,
    LEDGER_OWN, /* waits briefly for a dying owner; creates a missing file */
};

/* Stored in the ledger, so the numbers never change. */
enum ledger_task_state { LEDGER_WAITING = 0, LEDGER_DONE = 1, LEDGER_FAILED = 2 };

struct ledger {
    struct sql sql;
    int fd;
    struct ledger_lock *ledger_lock; /* NULL unless this process is the owner */
};

/* A file that is damaged, or from a later version, is refused and left untouched. */
struct ledger *ledger_open(const char *path, enum ledger_access access, struct error *error);
/* For a run that is not recorded, whose backlog still needs a place. */
struct ledger *ledger_open_scratch(struct error *error);
/* Whether someone else owns the file. */
bool ledger_is_owned(int fd);
void ledger_close(struct ledger *ledger);
