#include "base/unforked.h"

#include "base/alloc.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* The number may since have been closed, and given to another file. */
struct unforked {
    int fd;
    dev_t device;
    ino_t inode;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct unforked *sockets;
static size_t socket_count;

static bool is_open(const struct unforked *socket)
{
    struct stat status;
    return fstat(socket->fd, &status) == 0 && status.st_dev == socket->device &&
           status.st_ino == socket->inode;
}

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void close_in_child(void)
{
    for (size_t i = 0; i < socket_count; i++)
        if (is_open(&sockets[i]))
            close(sockets[i].fd);
    socket_count = 0;
    unlock();
}

static void watch_forks(void)
{
    pthread_atfork(lock, unlock, close_in_child);
}

/* Each number has one entry, so the list is no longer than the table of descriptors. */
static void remember(struct unforked socket)
{
    size_t place = 0;
    while (place < socket_count && sockets[place].fd != socket.fd)
        place++;
    if (place == socket_count)
        sockets = alloc_resize(sockets, ++socket_count, sizeof *sockets);
    sockets[place] = socket;
}

int unforked_socket(int domain, int type)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock();
    const int fd = socket(domain, type, 0);
    const int code = errno;
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0)
        remember((struct unforked){fd, status.st_dev, status.st_ino});
    unlock();
    errno = code;
    return fd;
}
