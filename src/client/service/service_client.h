/* Asks this machine's node about services, for `muster service` and libmuster. Its link is on a
 * thread of its own, which takes no signal, and which makes a standing offer again whenever the
 * node has restarted. Only one thread at a time may ask. */
#pragma once

#include "base/error.h"
#include "wire/directory.pb-c.h"

enum { SERVICE_MAX_NAME_BYTES = 255, SERVICE_MAX_TEXT_BYTES = 1024 };

/* The hook may be NULL. It runs on that thread, if a restarted node refuses the standing offer. */
struct service_client *service_client_open(const char *name,
                                           void (*lost)(const char *name, const char *why),
                                           struct error *error);

/* Each of these waits for up to wait_ms for a node to run, and replaces the last request. */
bool service_client_offer(struct service_client *client, const char *text, uint64_t wait_ms,
                          struct error *error);
/* It waits for an offer too, and its answer then has no notices. The caller frees the answer. */
Wire__Directory *service_client_find(struct service_client *client, uint64_t wait_ms,
                                     struct error *error);
/* Its answer has a grid. */
Wire__Directory *service_client_grid(struct service_client *client, uint64_t wait_ms,
                                     struct error *error);

/* Whether a node has the offer now. From any thread. */
bool service_client_is_offered(const struct service_client *client);
/* When it returns, another program of this machine may offer the name. Takes NULL. */
void service_client_close(struct service_client *client);
