#include "link/link.h"

const char *link_role_name(enum link_role role)
{
    static const char *const names[] = {
        [LINK_WORKER] = "worker", [LINK_USER] = "user", [LINK_COORDINATOR] = "coordinator"};
    return names[role];
}
