/* A relay's pull-through cache, behind blob_transfer_relay(). */
#pragma once

#include "store/blob_transfer_state.h"

/* More of the blob has been written. */
void relay_cache_progress(struct blob_transfer *blob_transfer, const struct blob *blob);
/* Lets go of the blobs that nobody asks for any more. */
void relay_cache_tick(struct blob_transfer *blob_transfer);
void relay_cache_close(struct blob_transfer *blob_transfer);
