/* A descriptor with which one thread wakes another that polls it. It is readable from a send until
 * the next clear, and neither blocks. */
#pragma once

/* -1, with errno set, on failure. */
int wakeup_open(void);
void wakeup_send(int fd);
void wakeup_clear(int fd);
