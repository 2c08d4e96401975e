/* The source's side of part_checks.h. It hashes a blob as far as anyone has asked, on libuv's pool,
 * and keeps the checks for others until nobody has asked for a while. Only the blob transfer's own
 * files call it. */
#pragma once

#include "store/blob_transfer_state.h"

/* Answers with the checks from the part that holds offset. Only the blob's hash counts. */
void check_server_want(struct blob_transfer *blob_transfer, uint64_t peer_id,
                       const struct blob *blob, uint64_t offset);
void check_server_tick(struct blob_transfer *blob_transfer);
void check_server_close(struct blob_transfer *blob_transfer);
