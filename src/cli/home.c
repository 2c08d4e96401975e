#include "cli/home.h"

#include "base/file.h"
#include "cli/daemon.h"
#include "host/machine.h"

#include <stdlib.h>

char *home_path(enum home_area area, const char *name, struct error *error)
{
    static const char *const areas[] = {
        [HOME_POOL] = "pool", [HOME_USER] = "user",   [HOME_HOST] = "hosts/",
        [HOME_UP] = "up",     [HOME_STEPS] = "steps", [HOME_DRIVES] = "drives"};
    char *home = home_directory();
    if (!home) {
        error_format(error, "neither MUSTER_HOME nor HOME is set");
        return NULL;
    }
    char *host = area == HOME_HOST ? machine_name() : NULL;
    char *path =
        alloc_format("%s/%s%s%s%s", home, areas[area], host ? host : "", *name ? "/" : "", name);
    free(host);
    free(home);
    return path;
}

char *home_make(enum home_area area, struct error *error)
{
    char *path = home_path(area, "", error);
    if (!path || file_make_directories(path, 0700))
        return path;
    error_format_errno(error, "cannot create %s", path);
    free(path);
    return NULL;
}

char *home_find_hatch(void)
{
    static const enum home_area areas[] = {HOME_POOL, HOME_HOST};
    char *hatch = NULL;
    for (size_t i = 0; !hatch && i < COUNT_OF(areas); i++) {
        struct error no_home;
        char *area = home_path(areas[i], "", &no_home);
        if (area && daemon_find(area) > 0)
            hatch = alloc_format("%s/" HOME_HATCH, area);
        free(area);
    }
    return hatch;
}
