/* A server that is found by its name, wherever it runs and whichever port it gets:
 *
 *     muster-example-squares serve 10.0.0.7    on one member, with its own address
 *     muster-example-squares ask 12            on any other; it prints 144
 *
 * A client takes the newest offer that answers, so it outlives a server that has just died. */
#include <muster/service.h>

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum { WAIT_S = 30, MAX_SERVERS = 8, WORD_BYTES = 64 };

/* A datagram socket after bind() or connect(), or -1. */
static int open_socket(const char *host, const char *port, bool serves)
{
    struct addrinfo *address;
    if (getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_DGRAM}, &address) != 0)
        return -1;
    int fd = socket(address->ai_family, SOCK_DGRAM, 0);
    if (fd >= 0 && (serves ? bind(fd, address->ai_addr, address->ai_addrlen)
                           : connect(fd, address->ai_addr, address->ai_addrlen)) != 0) {
        close(fd);
        fd = -1;
    }
    freeaddrinfo(address);
    return fd;
}

static int complain(const char *why)
{
    fprintf(stderr, "squares: %s\n", why);
    return 1;
}

static int serve(const char *host)
{
    struct sockaddr_storage storage;
    struct sockaddr *address = (struct sockaddr *)&storage;
    socklen_t size = sizeof storage;
    char word[WORD_BYTES], text[MUSTER_SERVICE_MAX_TEXT_BYTES];
    const int fd = open_socket(host, "0", true);
    if (fd < 0 || getsockname(fd, address, &size) != 0 ||
        getnameinfo(address, size, NULL, 0, word, sizeof word, NI_NUMERICSERV) != 0)
        return complain("cannot listen at that address");
    snprintf(text, sizeof text, "%s %s", host, word);
    muster_service *service = muster_service_offer("squares", text, WAIT_S);
    if (!service)
        return complain(muster_error());
    for (;;) {
        size = sizeof storage;
        const ssize_t length = recvfrom(fd, word, sizeof word - 1, 0, address, &size);
        if (length < 0)
            break;
        word[length] = '\0';
        const double number = strtod(word, NULL);
        snprintf(word, sizeof word, "%.15g", number * number);
        sendto(fd, word, strlen(word), 0, address, size);
    }
    muster_service_withdraw(service);
    return complain("cannot receive");
}

static bool ask_server(char *text, const char *number)
{
    char *port = strchr(text, ' '), answer[WORD_BYTES];
    if (port)
        *port++ = '\0';
    const int fd = port ? open_socket(text, port, false) : -1;
    if (fd < 0)
        return false;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 5}, sizeof(struct timeval));
    const ssize_t length =
        send(fd, number, strlen(number), 0) < 0 ? -1 : recv(fd, answer, sizeof answer, 0);
    close(fd);
    return length > 0 && printf("%.*s\n", (int)length, answer) > 0;
}

static int ask(const char *number)
{
    struct muster_service_found servers[MAX_SERVERS];
    const int count = muster_service_find("squares", servers, MAX_SERVERS, WAIT_S);
    for (int i = 0; i < count; i++)
        if (ask_server(servers[i].text, number))
            return 0;
    return complain(count < 0 ? muster_error() : "no server answers");
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "serve") == 0)
        return serve(argv[2]);
    if (argc == 3 && strcmp(argv[1], "ask") == 0)
        return ask(argv[2]);
    return complain("it takes serve ADDRESS, or ask NUMBER");
}
