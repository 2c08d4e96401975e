/* Answers one peer's requests for parts, in order. */
#pragma once

#include "store/courier_state.h"

NEVER_NULL struct service *service_open(struct courier *courier, uint64_t peer_id);
void service_close(struct service *service);
/* Only the blob's hash counts. */
void service_want(struct service *service, const struct blob *blob, uint64_t offset, uint64_t size);
/* Goes on, if the peer's backlog had stopped it. */
void service_proceed(struct service *service);
