/* The tables of what each owner has used. They name no job, so removing one leaves them as they
 * are.
 *
 * `share` has the owner's recent use, for the scheduler's next start. `usage` has sums over spans
 * of time, which are merged into longer ones as they age, so that an owner never has more than
 * about 12,000 rows. Failures stick in sql. */
#pragma once

#include "ledger/sql.h"
#include "wire/usage.pb-c.h"

void usage_table_add(struct sql *sql, const Wire__Usage *usage, uint64_t now_unix_s);
/* Fills in the times of the usage's owner, from the spans that end after that second begins. */
void usage_table_sum(struct sql *sql, uint64_t since_unix_s, Wire__Usage *usage);
/* Each owner's recent use and its time. The caller frees the array and its items. */
Wire__Usage **usage_table_read_recent(struct sql *sql, size_t *count);
