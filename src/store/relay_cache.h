/* A relay's pull-through cache, behind courier_relay(). */
#pragma once

#include "store/blob_transfer_state.h"

/* More of the blob has been written. */
void depot_progress(struct courier *courier, const struct blob *blob);
/* Lets go of the blobs that nobody asks for any more. */
void depot_tick(struct courier *courier);
void depot_close(struct courier *courier);
