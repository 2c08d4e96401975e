/* The pull-through cache behind blob_transfer_relay(). A relay fetches a blob once for all the
 * nodes below it, and passes on each part as it arrives. Only the blob transfer's own files call
 * it. */
#pragma once

#include "store/blob_transfer_state.h"

/* More of the blob has been written. */
void relay_cache_progress(struct blob_transfer *blob_transfer, const struct blob *blob);
/* Lets go of the blobs that nobody asks for any more. */
void relay_cache_tick(struct blob_transfer *blob_transfer);
void relay_cache_close(struct blob_transfer *blob_transfer);
