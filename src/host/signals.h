/* Turns the signals that steer a command or a node into a descriptor that its event loop polls,
 * so that no handler ever interrupts it. loop/loop.h is the usual caller. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* Blocks them for this thread and those that it starts. Returns -1 with errno on failure. */
int signals_open(void);
/* The next one that is pending, or 0. */
int signals_next(int fd);
/* The same, but it does not drop the warnings that a scheduler means for the tasks. */
int signals_next_with_warnings(int fd);
/* For any other signals, which the caller has blocked. */
int signals_open_set(const sigset_t *set);
/* In a new child: asks for the signal when the thread that forked it ends. False means that the
 * parent has ended already. */
bool signals_on_parent_death(pid_t parent, int number);
/* Such as "TERM", or NULL for one that has only a number. */
const char *signals_name(int number);
/* Takes the default action, so that the parent sees death by this signal. */
void signals_raise(int number);
