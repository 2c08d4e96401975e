/* Descriptors of kinds that only Linux has, and their names in /proc. Like all of host/kernel, it
 * needs no other part of Muster, so any layer that does I/O may use it. Descriptors are closed on
 * exec, and a failure is -1 or false, with errno set. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>

/* A process's directory, from its id. */
#define PROC_DIRECTORY "/proc/%d"
#define OWN_DIRECTORY "/proc/self"
#define OWN_DESCRIPTORS OWN_DIRECTORY "/fd"
/* It opens this program even after its file was replaced. */
#define OWN_PROGRAM OWN_DIRECTORY "/exe"

struct descriptor_path {
    char text[40];
};

/* A name for what is open, which this user's other processes can open too. */
struct descriptor_path descriptor_shared_path(int fd);
/* A name for this process alone, which also holds in a namespace of process ids. */
struct descriptor_path descriptor_path(int fd);

/* As openat(), but it only holds on to the place, and so needs no right to read it. */
int descriptor_of_place(int directory, const char *path, int flags);
/* An empty file in memory. The name is only shown in listings. */
int descriptor_in_memory(const char *name);
size_t descriptor_pipe_capacity(int pipe);
/* Closes that one and all above it. No other thread may be opening any. */
bool descriptor_close_from(int first);

/* Locks that belong to the open file, so that closing another descriptor of it ends none. */
bool descriptor_try_lock(int fd, struct flock range);
bool descriptor_is_locked_by_other(int fd, struct flock range);
