#include "client/lock/lock_endpoint.h"

#include "client/home.h"

#include <stdlib.h>

bool court_find(struct court *court, bool local, struct error *error)
{
    *court = (struct court){COURT_HATCH, local ? NULL : home_find_hatch()};
    bool coordinates = false;
    char *pool = local || court->directory ? NULL : home_find_pool(&coordinates);
    if (pool && !coordinates) {
        *court = (struct court){COURT_POOL, pool};
    } else if (pool) {
        free(pool);
        court->directory = home_path(HOME_POOL, HOME_HATCH, error);
    } else if (!court->directory) {
        *court = (struct court){COURT_MACHINE, home_path(HOME_HOST, "seats", error)};
    }
    return court->directory;
}
