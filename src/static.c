/* Linked into muster-static alone, which brings its own glibc and OpenSSL to a host that was set up
 * for others. */
#include <errno.h>
#include <nss.h>
#include <openssl/crypto.h>

/* These two sources are built into glibc. Any other that the host's nsswitch.conf names would be
 * loaded from the host's glibc, which can crash a program that was linked with another. */
__attribute__((constructor)) static void keep_to_built_in_name_services(void)
{
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("services", "files");
}

/* Likewise, the host's openssl.cnf names modules of the host's OpenSSL. */
__attribute__((constructor)) static void keep_to_built_in_algorithms(void)
{
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
}

/* glibc 2.34 and later start a thread with clone3(), and go on to clone() only after ENOSYS. An
 * older container's filter answers EPERM, so the linker puts this in that call's place. */
int decline_clone3(void) __asm__("__wrap___clone3");
int decline_clone3(void)
{
    errno = ENOSYS;
    return -1;
}
