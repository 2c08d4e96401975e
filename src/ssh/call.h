/* One SSH connection on the event loop: it starts ssh, brings the program to the host, and runs
 * a command with it. ssh_fanout.h makes the calls. Unless the call is abandoned, its ended hook
 * runs exactly once. */
#pragma once

#include "ssh/bootstrap.h"
#include "ssh/ssh_child.h"

#include <uv.h>

struct call_end {
    bool answered;      /* the host ran our script */
    int status;         /* ssh's */
    const char *words;  /* the end of its standard error, as one line; never empty on a failure */
    const char *output; /* the command's, unless ready took it */
};

struct call_hooks {
    void (*answered)(void *user);
    /* The command runs, and the hook takes its output and input. If this is NULL, the command
     * gets no input and its output is collected. */
    void (*ready)(void *user, int read_fd, int write_fd);
    /* ssh has ended, and the call with it. */
    void (*ended)(void *user, const struct call_end *end);
};

/* The bootstrap must outlive the call. See bootstrap_write_script() for the command. */
struct ssh_call *call_start(uv_loop_t *loop, const struct login *login,
                            const struct bootstrap *bootstrap, const char *command,
                            const struct call_hooks *hooks, void *user, struct error *error);
/* Kills ssh, unless it ends in a moment with its own account of what happened. */
void call_hang_up(struct ssh_call *call, const char *why);
/* No hook follows. A command that runs is left to end with its input. The caller reaps ssh. */
struct ssh_child call_abandon(struct ssh_call *call);
