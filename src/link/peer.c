#include "link/peer.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define NAME_CHARACTERS ALPHANUMERIC "._-@"

const char *link_role_name(enum link_role role)
{
    static const char *const names[] = {[LINK_WORKER] = "worker",
                                        [LINK_ADMIN] = "admin",
                                        [LINK_USER] = "user",
                                        [LINK_COORDINATOR] = "coordinator"};
    return names[role];
}

const char *link_role_article(enum link_role role)
{
    return role == LINK_ADMIN ? "an" : "a";
}

bool peer_check_name(const char *name, struct error *error)
{
    const size_t size = strlen(name);
    if (size > LINK_MAX_NAME_BYTES || !strspn(name, ALPHANUMERIC) ||
        strspn(name, NAME_CHARACTERS) != size)
        return fail(error,
                    "a name is 1 to %d letters, digits and any of . _ - @, "
                    "and begins with a letter or a digit",
                    LINK_MAX_NAME_BYTES);
    return true;
}

void peer_default_name(char name[LINK_MAX_NAME_BYTES + 1])
{
    struct utsname host = {0};
    uname(&host);
    const char *text = strspn(host.nodename, ALPHANUMERIC) ? host.nodename : "node";
    snprintf(name, LINK_MAX_NAME_BYTES + 1, "%.*s", (int)strspn(text, ALPHANUMERIC "_-"), text);
}
