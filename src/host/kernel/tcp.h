/* Linux's own options of a TCP socket. They only tune it, so a failure is ignored. */
#pragma once

#include <stdbool.h>

/* The socket takes no more while it has that much to send beyond its window. */
void tcp_limit_unsent(int fd, int bytes);
/* A corked socket sends only full packets. */
void tcp_cork(int fd, bool corked);
