/* The guardian's handle on one sandbox: a bubblewrap process, inside which sandbox_init.h starts a
 * job's tasks, one at a time. Starting bubblewrap takes as long as a dozen short tasks, so a
 * sandbox whose task has left no process behind is emptied, and takes the next.
 *
 * Besides its mounts (sandbox_policy.h), a sandbox has a /tmp, a home and a SANDBOX_DIRECTORY of
 * its own in the spool. Its mounts cannot change, so a task's private directory is renamed into a
 * directory that the sandbox shows in place of that one's parent. It thus has one path inside and
 * outside.
 *
 * Every process of a task descends from the sandbox's pid, which leads a process group. One thread
 * at a time may use a sandbox. */
#pragma once

#include "base/deque.h"
#include "host/guardian/spawn.h"
#include "host/sandbox/sandbox_init.h"

struct sandbox {
    pid_t pid;
    int socket;
    int complaints; /* a file with what bubblewrap and the init have printed */
    uint64_t job_mark;
    ProtobufCBinaryData encoding;
    Wire__Sandbox__Use use;
    char *directory;         /* in the spool */
    char *staging;           /* what stands for the parent of private directories, or NULL */
    char *private_directory; /* the one that is inside, or NULL */
    int private_fd;
    bool ended; /* its task has, as the report says */
    struct sandbox_report report;
};

/* Starts one for a confined order. It does not wait, so most failures come in the first report. The
 * calling thread blocks all signals, and must outlive the sandbox. NULL with errno set. */
struct sandbox *sandbox_open(const Wire__Order *order, const char *spool, struct error *error);
/* Removes from idle one that can take the order; NULL if there is none. */
struct sandbox *sandbox_find(struct deque *idle, const Wire__Order *order);
/* Whether an idle one still runs, and has the files that a cleaner of TMPDIR may have taken. */
bool sandbox_is_whole(const struct sandbox *sandbox);
/* Moves the order's private directory in, if it has one. False with errno set. */
bool sandbox_bring_in(struct sandbox *sandbox, const Wire__Order *order, struct error *error);
/* Moves it back. Whatever the task has done, that path is then a directory, or is nothing. */
void sandbox_bring_out(struct sandbox *sandbox);
/* As spawn_start(), but the pid is the sandbox's, and a failure inside comes in the report. */
bool sandbox_spawn(struct sandbox *sandbox, struct spawn *spawn, struct error *error);
/* Whether the task's first process has ended, and so the report is filled in. With wait, it is
 * false only if a signal has interrupted the call. */
bool sandbox_await(struct sandbox *sandbox, bool wait);
/* Sends the signal to the first process of its task. It never blocks, and any thread may call it.
 */
void sandbox_signal(const struct sandbox *sandbox, uint8_t number);
/* Has the sandbox end what is left in it, and exit. It never blocks. */
void sandbox_dismiss(const struct sandbox *sandbox);
/* Ends it and all of its processes, removes its files, and frees it. Takes NULL. */
void sandbox_close(struct sandbox *sandbox);

/* Whether this machine can make the encoded sandbox. */
bool sandbox_try(ProtobufCBinaryData encoding, const char *spool, struct error *error);
