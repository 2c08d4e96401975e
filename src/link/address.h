/* Parses and formats HOST:PORT, and makes the sockets that listen and connect there. Gateways
 * and dials use it. Every socket that it returns is non-blocking, and is closed on exec. */
#pragma once

#include "base/words.h"
#include "link/link.h"

#define ADDRESS_LOCAL "local"

enum { ADDRESS_MAX_HOST_BYTES = 253, ADDRESS_MAX_LISTED = 16 };

struct address {
    char host[ADDRESS_MAX_HOST_BYTES + 1]; /* may be empty */
    bool has_port;
    uint16_t port;
};

/* HOST, HOST:PORT, :PORT, IPV6, [IPV6] or [IPV6]:PORT. */
bool address_parse(const char *text, struct address *address, struct error *error);
void address_format(const struct address *address, char text[LINK_MAX_ADDRESS_BYTES + 1]);
struct address address_of_socket(const struct sockaddr *socket_address);
/* That of this end. Its host is empty unless the link is over TLS. */
struct address link_local_address(const struct link *link);
bool address_is_wildcard(const struct address *address);
/* As uv_getaddrinfo(), which blocks if done is NULL. */
int address_resolve(uv_loop_t *loop, uv_getaddrinfo_t *request, const struct address *address,
                    uv_getaddrinfo_cb done);

/* Both return a non-blocking descriptor, or -1. The second does not wait for the connection. */
int address_listen(uv_loop_t *loop, const char *text, struct address *bound, struct error *error);
int address_connect(const struct addrinfo *target, struct error *error);
/* The address that others are told. advertise is HOST, HOST:PORT or NULL. */
bool address_advertise(const struct address *bound, const char *advertise,
                       struct address *advertised, struct error *error);
/* Where a listener is reached: for a wildcard, at this machine's addresses, loopback last. */
void address_list(const struct address *bound, struct words *addresses);
