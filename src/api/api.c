#include "api/api.h"

#include <muster/muster.h>
#include <openssl/crypto.h>

/* A program may call exit() while a thread of libmuster is inside OpenSSL. That thread would crash
 * if OpenSSL freed its state then, as it does by default. */
__attribute__((constructor)) static void keep_openssl_at_exit(void)
{
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
}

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
