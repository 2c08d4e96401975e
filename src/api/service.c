/* The services of libmuster. Each offer has a thread of its own, and so has each find. */
#include "api/api.h"
#include "client/lock/lock_thread.h"
#include "client/service/service_client.h"
#include "wire/proto.h"

#include <muster/service.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

_Static_assert((int)MUSTER_SERVICE_MAX_NAME_BYTES == (int)SERVICE_MAX_NAME_BYTES &&
                   (int)MUSTER_SERVICE_MAX_TEXT_BYTES == (int)SERVICE_MAX_TEXT_BYTES,
               "the same limits");

struct muster_service {
    struct service_client *client;
};

muster_service *muster_service_offer(const char *name, const char *text, double seconds)
{
    muster_service *service = alloc_zeroed(1, sizeof *service);
    service->client = service_client_open(name, NULL, api_error());
    if (service->client && muster_service_update(service, text, seconds) == 0)
        return service;
    muster_service_withdraw(service);
    return NULL;
}

int muster_service_update(muster_service *service, const char *text, double seconds)
{
    return service && service_client_offer(service->client, text ? text : "",
                                           lock_thread_timeout_ms(seconds), api_error())
               ? 0
               : -1;
}

bool muster_service_is_offered(const muster_service *service)
{
    return service && service_client_is_offered(service->client);
}

void muster_service_withdraw(muster_service *service)
{
    if (service)
        service_client_close(service->client);
    free(service);
}

int muster_service_find(const char *name, struct muster_service_found *found, size_t room,
                        double seconds)
{
    struct service_client *client = service_client_open(name, NULL, api_error());
    Wire__Directory *answer =
        client ? service_client_find(client, lock_thread_timeout_ms(seconds), api_error()) : NULL;
    service_client_close(client);
    const int count = answer ? (int)MIN(answer->n_notices, room) : -1;
    for (int i = 0; i < count; i++) {
        const Wire__Notice *notice = answer->notices[i];
        snprintf(found[i].text, sizeof found[i].text, "%.*s", (int)notice->value.len,
                 notice->value.len ? (const char *)notice->value.data : "");
        found[i].age_seconds = (double)notice->age_ms / 1000;
    }
    proto_free(answer);
    return count;
}
