#include "host/kernel/tcp.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

void tcp_limit_unsent(int fd, int bytes)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &bytes, sizeof bytes);
}

void tcp_cork(int fd, bool corked)
{
    setsockopt(fd, IPPROTO_TCP, TCP_CORK, &(int){corked}, sizeof(int));
}
