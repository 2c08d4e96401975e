/* Makes a request of a replicated service, for the library and the simulator. It sends the same
 * call to each replica, with copies of the parameters, and takes a vote on what they write. The
 * parameters themselves are changed only by service_commit(). */
#pragma once

#include "protocol/message/messaging.h"

struct service;

NEVER_NULL struct service *service_start(struct messaging *messaging,
                                         const struct messaging_address *replicas,
                                         size_t replica_count,
                                         const struct messaging_region *regions, size_t count,
                                         uint64_t deadline_ms);
/* It is decided as soon as more than half have given one answer, or no longer can. */
enum messaging_status service_status(const struct service *service);
/* After MESSAGING_OK. regions are those of the start. */
void service_commit(const struct service *service, struct messaging_region *regions);
/* Slower replicas still get the request, until its deadline, so that they keep in step. */
void service_release(struct service *service);
