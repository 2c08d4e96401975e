/* Calls to many hosts: opened a few at a time, and tried again while sshd turns them away.
 * Every hook runs from the loop. The process must ignore SIGPIPE. */
#pragma once

#include "ssh/call.h"

/* It raises the limit on open files, so it comes after the guardian. */
struct convoy *convoy_open(uv_loop_t *loop, struct error *error);
/* The login and the hooks must outlive the convoy. ended comes once, after the last try, and
 * answered never. */
struct errand *convoy_add(struct convoy *convoy, const struct login *login, const char *command,
                          const struct call_hooks *hooks, void *user);
/* As call_hang_up(); nothing if it has ended. */
void convoy_hang_up(struct errand *errand, const char *why);
/* No hook follows. */
void convoy_close(struct convoy *convoy);
/* Once the loop has run after convoy_close(). Returns when no ssh is left. */
void convoy_free(struct convoy *convoy);
