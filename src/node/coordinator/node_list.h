/* Describes a pool's members as users see them, from what the core knows at that moment. The
 * query server calls it. */
#pragma once

#include "node/node.h"

/* Adds a page of them to a response that came from proto_new(). */
void node_list_add_page(const struct node *node, const Wire__Request *request,
                        Wire__Response *page);
/* Of the members that are not lost. */
uint64_t node_list_slots(const struct node *node);
