/* Services that are found by name, as `muster service` offers and finds them. Both need a `muster
 * serve` or `join` on this machine, and both work while the coordinator is down.
 *
 *     muster_service *service = muster_service_offer("cache", "node7:6379", 0);    on one member
 *
 *     struct muster_service_found newest;                                          on any other
 *     if (muster_service_find("cache", &newest, 1, 60) == 1)
 *         connect_to(newest.text);
 *
 * Calls wait for this machine's node for the seconds given, or for ever if they are negative. After
 * NULL or -1, muster_error() says why. */
#pragma once

#include "muster.h"

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MUSTER_SERVICE_MAX_NAME_BYTES = 255, MUSTER_SERVICE_MAX_TEXT_BYTES = 1024 };

/* Only one thread at a time may update or withdraw it. A child that is forked does not share the
 * offer, and must not use it. */
typedef struct muster_service muster_service;

/* text is one line, such as an address. The offer stands until it is withdrawn or this process
 * ends, and a thread of the library makes it again after a restart of the node. It fails if the
 * name is offered on this node already. */
muster_service *muster_service_offer(const char *name, const char *text, double seconds);

/* Replaces the text, with no moment at which the name is absent. Returns 0 or -1. If it was the
 * node that was missing, the new text is offered when that is back. Given the NULL of a failed
 * offer, it returns -1 and leaves muster_error() as it is. */
int muster_service_update(muster_service *service, const char *text, double seconds);

/* False while the node is down; and if another program took the name first when the node came back,
 * until an update succeeds. Any thread may call it. */
bool muster_service_is_offered(const muster_service *service);

/* Frees it. Takes NULL. */
void muster_service_withdraw(muster_service *service);

struct muster_service_found {
    char text[MUSTER_SERVICE_MAX_TEXT_BYTES + 1];
    double age_seconds; /* since it was offered or updated */
};

/* Fills found with up to room offers, one for each node and the newest first, and returns how many.
 * It keeps looking for those seconds until there is one, and then returns 0. With 0 seconds it
 * looks once. An offer is a hint: its program may have just died. */
int muster_service_find(const char *name, struct muster_service_found *found, size_t room,
                        double seconds);

#ifdef __cplusplus
}
#endif
