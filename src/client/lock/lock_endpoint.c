#include "client/lock/lock_endpoint.h"

#include "client/home.h"

#include <stdlib.h>

bool lock_endpoint_find(struct lock_endpoint *lock_endpoint, bool local, struct error *error)
{
    *lock_endpoint =
        (struct lock_endpoint){LOCK_ENDPOINT_LOCAL_SOCKET, local ? NULL : home_find_local_socket()};
    bool coordinates = false;
    char *pool = local || lock_endpoint->directory ? NULL : home_find_pool(&coordinates);
    if (pool && !coordinates) {
        *lock_endpoint = (struct lock_endpoint){LOCK_ENDPOINT_POOL, pool};
    } else if (pool) {
        free(pool);
        lock_endpoint->directory = home_path(HOME_POOL, HOME_LOCAL_SOCKET, error);
    } else if (!lock_endpoint->directory) {
        *lock_endpoint =
            (struct lock_endpoint){LOCK_ENDPOINT_MACHINE, home_path(HOME_HOST, "seats", error)};
    }
    return lock_endpoint->directory;
}
