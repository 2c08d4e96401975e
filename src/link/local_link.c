#include "link/local_link.h"

#include "link/socket_dir.h"

struct link *local_link_open(uv_loop_t *loop, int fd, uint64_t id, const struct link_hooks *hooks,
                             void *user, struct error *error)
{
    const struct link_peer peer = {.id = id, .role = LINK_USER, .address = "local"};
    struct link *link = link_open_pipes(loop, fd, fd, &peer, hooks, user, error);
    if (link)
        link_bear_silence(link);
    return link;
}

struct link *local_link_dial(uv_loop_t *loop, const char *directory, const struct link_hooks *hooks,
                             void *user, struct error *error)
{
    const int fd = socket_dir_connect(directory, error);
    return fd < 0 ? NULL : local_link_open(loop, fd, 0, hooks, user, error);
}
