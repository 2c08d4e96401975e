/* Accepts the connections to a listening socket on a libuv loop, for gateways and other servers.
 * When accepting fails, as for want of descriptors, it pauses and tries again, so the loop never
 * spins. */
#pragma once

#include <uv.h>

struct listener_hooks {
    void (*accepted)(void *user, int fd, const struct sockaddr *peer);
    /* As with EMFILE. Connections wait in the kernel until the next try. */
    void (*starved)(void *user, int code);
};

/* Takes fd, which listens. */
struct listener *listener_open(uv_loop_t *loop, int fd, const struct listener_hooks *hooks,
                               void *user);
int listener_fd(const struct listener *listener);
void listener_close(struct listener *listener);
