/* Asks a file system about its files as they are now. Unlike stat(), that goes to the server of a
 * network file system, and so shows what another host has just written. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* While this stays the same, so do the bytes, unless they change within one tick of the file
 * system's clock. It has no padding, and no device, whose number differs between hosts. */
struct file_version {
    uint64_t inode;
    uint64_t size;
    int64_t modified_ns;
    int64_t changed_ns;
};

struct file_status {
    struct file_version version;
    uint64_t device;
    uint32_t mode;
};

/* They follow links, and return false with errno set. */
bool file_status_read(struct file_status *status, const char *path);
bool file_status_of_fd(struct file_status *status, int fd);
