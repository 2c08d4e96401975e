#include "host/packet.h"

#include <assert.h>
#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(PACKET_MAX_DESCRIPTORS * sizeof(int))];
};

bool packet_send_many(int socket, void *bytes, size_t size, const int *attached, size_t count)
{
    assert(count <= PACKET_MAX_DESCRIPTORS);
    union control control = {.bytes = {0}};
    struct iovec part = {bytes, size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (count) {
        control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof *attached),
                                          .cmsg_level = SOL_SOCKET,
                                          .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), attached, count * sizeof *attached);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(count * sizeof *attached);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

bool packet_send(int socket, void *bytes, size_t size, int attached)
{
    return packet_send_many(socket, bytes, size, &attached, attached >= 0);
}

ssize_t packet_receive_many(int socket, void *bytes, size_t size, int *attached, size_t count)
{
    assert(count <= PACKET_MAX_DESCRIPTORS);
    union control control = {.bytes = {0}};
    struct iovec part = {bytes, size};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(count * sizeof *attached)};
    const ssize_t received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    for (size_t i = 0; i < count; i++)
        attached[i] = -1;
    if (control.header.cmsg_type == SCM_RIGHTS)
        memcpy(attached, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
    return received;
}

ssize_t packet_receive(int socket, void *bytes, size_t size, int *attached)
{
    return packet_receive_many(socket, bytes, size, attached, 1);
}
