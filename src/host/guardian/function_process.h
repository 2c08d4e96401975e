/* A lasting process, whose functions are called as tasks. api/function.c is its other end.
 *
 * It starts with CALLEE_VARIABLE set, and with a packet socket as descriptor 3. A call is a 32-bit
 * size and then NUL-ended texts: a directory to enter (or an empty text), variables, an empty text,
 * and argv. The process sends a reply of status -1 when it is ready. It answers each packet with
 * the reply to the last call that it made, once the output is in its pipes, and exits at the end of
 * the socket. A lone call may have its standard input attached. A packet of several is a burst,
 * and the first burst has the tally attached.
 *
 * Programs outlast a version of Muster, so any change to this needs a new number. */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "wire/guardian.pb-c.h"

#include <stdbool.h>
#include <sys/types.h>

#define CALLEE_VARIABLE "MUSTER_CALLS=1"

enum { CALLEE_BURST_CALLS = 64, CALLEE_BURST_OUTPUT_BYTES = 16384 };

struct callee_reply {
    int64_t status;
    uint64_t runtime_us;
};

/* Shared memory. After each call of a burst the process fills in a line, and goes on only if it can
 * add 1 to started, which the guardian prevents by setting it to 0. */
struct callee_tally {
    _Atomic uint32_t started;
    uint32_t unused;
    struct callee_line {
        struct callee_reply reply;
        int32_t piped_bytes[2]; /* all that then waited in each pipe */
    } lines[CALLEE_BURST_CALLS];
};

struct callee {
    uint64_t job;
    uint64_t gpus;
    char *program;
    char *directory;
    uint64_t marker; /* the order that started it */
    pid_t pid;       /* 0 until it has started */
    int socket;
    int pipes[2]; /* of its output and its errors; -1 if it has the guardian's */
    bool greeted;
    bool brisk; /* its last call was short, and wrote little */
    struct callee_tally *tally;
    struct buffer packet;
};

enum callee_news { CALLEE_SILENT, CALLEE_GREETED, CALLEE_RETURNED, CALLEE_HUNG_UP };

/* One that is yet to start, with *far_socket. NULL, with errno, for want of descriptors. */
struct callee *callee_new(const Wire__Order *order, int *far_socket);
/* Removes from idle one that can take the call; NULL if there is none. */
struct callee *callee_find(struct deque *idle, const Wire__Call *call);
bool callee_suits(const struct callee *callee, const Wire__Call *call);
/* Adds a call to the packet. */
void callee_add(struct callee *callee, const Wire__Order *order, uint32_t slot);
/* Sends the packet. attached is -1 or a descriptor. False, with errno, if the process has gone. */
bool callee_send(struct callee *callee, int attached);
/* Maps a tally, and returns its descriptor, or -1. */
int callee_open_tally(struct callee *callee);
/* Never blocks. */
enum callee_news callee_listen(struct callee *callee, struct callee_reply *reply);
/* Asks each to exit, kills those that have not within a second, and empties the list. */
void callee_end_all(struct deque *callees);
/* Once its process is reaped, or if it has none. Takes NULL. */
void callee_free(struct callee *callee);
