/* The sending side of the blob transfer: it reads the parts that one peer asks for on libuv's
 * pool, and answers in the order of asking. It pauses while that peer does not read. */
#pragma once

#include "store/blob_transfer_state.h"

NEVER_NULL struct part_server *part_server_open(struct blob_transfer *blob_transfer,
                                                uint64_t peer_id);
void part_server_close(struct part_server *server);
/* Only the blob's hash counts. A relayed request may be for a blob that is still arriving. */
void part_server_want(struct part_server *server, const struct blob *blob, uint64_t offset,
                      uint64_t size, bool relayed);
/* Goes on, if the peer's backlog had stopped it. */
void part_server_proceed(struct part_server *server);
