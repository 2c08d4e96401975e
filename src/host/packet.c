#include "host/packet.h"

#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

bool packet_send(int socket, void *bytes, size_t size, int attached)
{
    union control control = {.bytes = {0}};
    struct iovec part = {bytes, size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (attached >= 0) {
        control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof attached),
                                          .cmsg_level = SOL_SOCKET,
                                          .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &attached, sizeof attached);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

ssize_t packet_receive(int socket, void *bytes, size_t size, int *attached)
{
    union control control = {.bytes = {0}};
    struct iovec part = {bytes, size};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    const ssize_t received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    *attached = -1;
    if (control.header.cmsg_type == SCM_RIGHTS)
        memcpy(attached, CMSG_DATA(&control.header), sizeof *attached);
    return received;
}
