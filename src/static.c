/* Linked into muster-static alone. */
#include <nss.h>

/* These two sources are built into glibc. Any other that the host's nsswitch.conf names would be
 * loaded from the host's glibc, which can crash a program that was linked with another. */
__attribute__((constructor)) static void keep_to_built_in_name_services(void)
{
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("services", "files");
}
