#include "host/kernel/wakeup.h"

#include <sys/eventfd.h>

int wakeup_open(void)
{
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

void wakeup_send(int fd)
{
    eventfd_write(fd, 1);
}

void wakeup_clear(int fd)
{
    eventfd_t count;
    eventfd_read(fd, &count);
}
