/* Answers one peer's requests for parts, in order. */
#pragma once

#include "store/blob_transfer_state.h"

NEVER_NULL struct service *service_open(struct blob_transfer *blob_transfer, uint64_t peer_id);
void service_close(struct service *service);
/* Only the blob's hash counts. A relayed request may be for a blob that is still arriving. */
void service_want(struct service *service, const struct blob *blob, uint64_t offset, uint64_t size,
                  bool relayed);
/* Goes on, if the peer's backlog had stopped it. */
void service_proceed(struct service *service);
