/* Moves the invitations, enrolments and revocations of a pool that had ledger format 1 into its
 * ledger. That format kept them in a file named "roster", in the gateway's directory.
 *
 * `serve` calls this at each start, before the node takes the ledger over. The file is removed only
 * after one transaction has stored all of it, so a crash at any point loses and repeats nothing. A
 * damaged file is an error, and is left as it is. */
#pragma once

#include "ledger/ledger.h"

bool admission_upgrade(struct ledger *ledger, const char *gateway_directory, struct error *error);
