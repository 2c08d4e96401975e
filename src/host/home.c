#include "host/home.h"

#include "base/alloc.h"

#include <stdlib.h>

char *home_directory(void)
{
    static const char *const places[][2] = {
        {"MUSTER_HOME", ""}, {"XDG_STATE_HOME", "/muster"}, {"HOME", HOME_USUAL_PLACE}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *base = getenv(places[i][0]);
        if (base && *base)
            return alloc_format("%s%s", base, places[i][1]);
    }
    return NULL;
}
