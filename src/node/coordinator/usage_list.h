/* Answers `muster usage`: the ledger has each owner's times, and the core what they hold now and
 * have had lately. The query server calls it. */
#pragma once

#include "ledger/sql.h"
#include "node/node.h"

/* Adds a page of owners to a response that came from proto_new(). */
void usage_list_add_page(const struct node *node, struct sql *sql, const Wire__Request *request,
                         Wire__Response *page);
