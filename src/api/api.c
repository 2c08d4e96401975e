#include "api/api.h"

#include <muster/muster.h>

struct error *api_error(void)
{
    static _Thread_local struct error error;
    return &error;
}

const char *muster_error(void)
{
    return api_error()->text;
}

const char *muster_version(void)
{
    return MUSTER_VERSION;
}
