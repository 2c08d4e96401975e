#include "link/address.h"

#include "base/buffer.h"
#include "base/text.h"
#include "base/units.h"
#include "link/link_private.h"

#include <ctype.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define ANY_IPV4 "0.0.0.0"
#define ANY_IPV6 "::"

/* Gives up after about 3 s. A new attempt then does better than TCP's ever longer pauses. */
enum { SYN_RETRIES = 1 };

static bool take_host(const char *host, size_t size, struct address *address)
{
    if (size > ADDRESS_MAX_HOST_BYTES)
        return false;
    for (size_t i = 0; i < size; i++)
        if (!isalnum((unsigned char)host[i]) && !strchr(".-_:%", host[i]))
            return false;
    memcpy(address->host, host, size);
    struct sockaddr_in6 ipv6;
    return !strchr(address->host, ':') || uv_ip6_addr(address->host, 0, &ipv6) == 0;
}

/* Returns what follows the host, or NULL. */
static const char *split_host(const char *text, struct address *address)
{
    if (text[0] == '[') {
        const char *end = strchr(text, ']');
        return end && take_host(text + 1, (size_t)(end - text - 1), address) ? end + 1 : NULL;
    }
    const bool is_ipv6 = strchr(text, ':') != strrchr(text, ':');
    const size_t size = is_ipv6 ? strlen(text) : strcspn(text, ":");
    return take_host(text, size, address) ? text + size : NULL;
}

bool address_parse(const char *text, struct address *address, struct error *error)
{
    *address = (struct address){0};
    const char *rest = split_host(text, address);
    uint64_t port = 0;
    if (rest && (!*rest || (*rest == ':' && units_count(rest + 1, UINT16_MAX, &port, error)))) {
        address->has_port = *rest == ':';
        address->port = (uint16_t)port;
        return true;
    }
    struct buffer shown = {0};
    text_add_printable(&shown, text, LINK_MAX_ADDRESS_BYTES);
    error_format(error, "'%s' is not HOST:PORT or [IPV6]:PORT, with a port up to %d",
                 buffer_text(&shown), UINT16_MAX);
    buffer_free(&shown);
    return false;
}

void address_format(const struct address *address, char text[LINK_MAX_ADDRESS_BYTES + 1])
{
    snprintf(text, LINK_MAX_ADDRESS_BYTES + 1, strchr(address->host, ':') ? "[%s]:%hu" : "%s:%hu",
             address->host, address->port);
}

struct address address_of_socket(const struct sockaddr *socket_address)
{
    struct address address = {.has_port = true};
    if (socket_address->sa_family == AF_INET6)
        uv_ip6_name((const struct sockaddr_in6 *)socket_address, address.host, sizeof address.host);
    else if (socket_address->sa_family == AF_INET)
        uv_ip4_name((const struct sockaddr_in *)socket_address, address.host, sizeof address.host);
    struct sockaddr_in front; /* both families keep the port in the same place */
    memcpy(&front, socket_address, sizeof front);
    address.port = ntohs(front.sin_port);
    return address;
}

struct address link_local_address(const struct link *link)
{
    struct sockaddr_storage name = {0};
    getsockname(link->stream.read_fd, (struct sockaddr *)&name, &(socklen_t){sizeof name});
    return link->stream.tls ? address_of_socket((const struct sockaddr *)&name)
                            : (struct address){0};
}

bool address_is_wildcard(const struct address *address)
{
    return strcmp(address->host, ANY_IPV4) == 0 || strcmp(address->host, ANY_IPV6) == 0;
}

int address_resolve(uv_loop_t *loop, uv_getaddrinfo_t *request, const struct address *address,
                    uv_getaddrinfo_cb done)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%hu", address->port);
    return uv_getaddrinfo(loop, request, done, address->host[0] ? address->host : ANY_IPV4, port,
                          &hints);
}

static int open_socket(const struct addrinfo *target)
{
    return socket(target->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool bind_and_listen(int fd, const struct addrinfo *target, struct address *bound)
{
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (target->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    struct sockaddr_storage name = {0};
    if (bind(fd, target->ai_addr, target->ai_addrlen) || listen(fd, SOMAXCONN) ||
        getsockname(fd, (struct sockaddr *)&name, &(socklen_t){sizeof name}))
        return false;
    *bound = address_of_socket((const struct sockaddr *)&name);
    return true;
}

int address_listen(uv_loop_t *loop, const char *text, struct address *bound, struct error *error)
{
    struct address wanted;
    if (!address_parse(text, &wanted, error))
        return -1;
    if (!wanted.has_port) {
        error_format(error, "cannot listen on '%s': give HOST:PORT", text);
        return -1;
    }
    uv_getaddrinfo_t request;
    const int code = address_resolve(loop, &request, &wanted, NULL);
    if (code) {
        error_format(error, "cannot listen on %s: %s", text, uv_strerror(code));
        return -1;
    }
    int fd = open_socket(request.addrinfo);
    if (fd < 0 || !bind_and_listen(fd, request.addrinfo, bound)) {
        error_format_errno(error, "cannot listen on %s", text);
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    uv_freeaddrinfo(request.addrinfo);
    return fd;
}

int address_connect(const struct addrinfo *target, struct error *error)
{
    const int fd = open_socket(target);
    if (fd >= 0) {
        setsockopt(fd, IPPROTO_TCP, TCP_SYNCNT, &(int){SYN_RETRIES}, sizeof(int));
        if (connect(fd, target->ai_addr, target->ai_addrlen) == 0 || errno == EINPROGRESS)
            return fd;
    }
    error_format(error, "%s", strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

static void add_address(struct words *addresses, struct address address, uint16_t port)
{
    char text[LINK_MAX_ADDRESS_BYTES + 1];
    address.port = port;
    address_format(&address, text);
    if (!words_contain(addresses, text))
        words_add(addresses, text);
}

static void add_interfaces(struct words *addresses, sa_family_t family, uint16_t port)
{
    uv_interface_address_t *interfaces = NULL;
    int count = 0;
    uv_interface_addresses(&interfaces, &count);
    for (int i = 0; i < count && addresses->count < ADDRESS_MAX_LISTED - 1; i++) {
        const struct sockaddr_in6 *found = &interfaces[i].address.address6;
        /* A link-local address means nothing without the other machine's name for the link. */
        if (found->sin6_family == family && !interfaces[i].is_internal &&
            !(family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&found->sin6_addr)))
            add_address(addresses, address_of_socket((const struct sockaddr *)found), port);
    }
    uv_free_interface_addresses(interfaces, count);
}

bool address_advertise(const struct address *bound, const char *advertise,
                       struct address *advertised, struct error *error)
{
    struct address named = {0};
    if (advertise && !address_parse(advertise, &named, error))
        return false;
    *advertised = named.host[0] ? named : *bound;
    advertised->port = named.port ? named.port : bound->port;
    return true;
}

void address_list(const struct address *bound, struct words *addresses)
{
    if (!address_is_wildcard(bound)) {
        add_address(addresses, *bound, bound->port);
        return;
    }
    add_interfaces(addresses, AF_INET, bound->port);
    if (strcmp(bound->host, ANY_IPV6) == 0)
        add_interfaces(addresses, AF_INET6, bound->port);
    add_address(addresses, (struct address){.host = "127.0.0.1"}, bound->port);
}
