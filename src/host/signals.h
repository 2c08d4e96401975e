/* Turns the signals that steer a command or a node into a descriptor that its event loop polls,
 * so that no handler ever interrupts it. loop/loop.h is the usual caller. */
#pragma once

/* Blocks them for this thread and those that it starts. Returns -1 with errno on failure. */
int signals_open(void);
/* The next one that is pending, or 0. */
int signals_next(int fd);
/* The same, but it does not drop the warnings that a scheduler means for the tasks. */
int signals_next_with_warnings(int fd);
/* Takes the default action, so that the parent sees death by this signal. */
void signals_raise(int number);
