/* Sends and receives packets on a Unix socket, each of which may carry one descriptor; -1 stands
 * for none. The node, the guardian and function processes talk this way. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* It never blocks. False with errno set. */
bool packet_send(int socket, void *bytes, size_t size, int attached);
/* As recv(). The caller closes the descriptor. */
ssize_t packet_receive(int socket, void *bytes, size_t size, int *attached);

enum { PACKET_MAX_DESCRIPTORS = 5 };

/* The same, with several descriptors. Those that have not come are -1. */
bool packet_send_many(int socket, void *bytes, size_t size, const int *attached, size_t count);
ssize_t packet_receive_many(int socket, void *bytes, size_t size, int *attached, size_t count);
