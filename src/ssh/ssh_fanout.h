/* Makes SSH calls to many hosts, for a run's hosts and for `muster up`. It opens a few at a
 * time, and tries again while sshd is too busy, but never after a wrong password. Every hook
 * runs from the loop. The process must ignore SIGPIPE. */
#pragma once

#include "ssh/call.h"

/* It raises the limit on open files, so it comes after the guardian. */
struct ssh_fanout *ssh_fanout_open(uv_loop_t *loop, struct error *error);
/* The login and the hooks must outlive the fanout. The ended hook runs once, after the last try,
 * and the answered hook never runs. */
struct connection *ssh_fanout_add(struct ssh_fanout *fanout, const struct login *login,
                                  const char *command, const struct call_hooks *hooks, void *user);
/* As call_hang_up(); nothing if it has ended. */
void ssh_fanout_hang_up(struct connection *connection, const char *why);
/* No hook follows. */
void ssh_fanout_close(struct ssh_fanout *fanout);
/* Once the loop has run after ssh_fanout_close(). Returns when no ssh is left. */
void ssh_fanout_free(struct ssh_fanout *fanout);
