/* The signals that steer a node, as a descriptor to poll. */
#pragma once

/* Blocks them for this thread and those that it starts. Returns -1 with errno on failure. */
int signals_open(void);
/* The next one that is pending, or 0. */
int signals_next(int fd);
/* Takes the default action, so that the parent sees death by this signal. */
void signals_raise(int number);
