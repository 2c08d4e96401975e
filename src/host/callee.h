/* A lasting process, whose functions are called as tasks.
 *
 * It starts with CALLEE_VARIABLE set, and with a packet socket as descriptor 3. A call is one
 * packet of NUL-ended texts: a directory to enter (or an empty text), variables, an empty text, and
 * argv. Its standard input, if any, comes attached. The process sends a 32-bit -1 when it is ready,
 * and then each call's exit status, once the call's output is in its pipes. It exits at the end of
 * the socket. Programs outlast a version of Muster, so any change to this needs a new number. */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "wire/guardian.pb-c.h"

#include <stdbool.h>
#include <sys/types.h>

#define CALLEE_VARIABLE "MUSTER_CALLS=1"

struct callee {
    uint64_t job;
    uint64_t gpus;
    char *program;
    char *directory;
    uint64_t marker; /* the order that started it */
    pid_t pid;       /* 0 until it has started */
    int pidfd;
    int socket;
    int pipes[2][2]; /* of its output and its errors; -1 if it has the guardian's */
    bool greeted;
    struct buffer packet;
};

enum callee_news { CALLEE_SILENT, CALLEE_GREETED, CALLEE_RETURNED, CALLEE_HUNG_UP };

/* One that is yet to start, with *far_socket. NULL, with errno, for want of descriptors. */
struct callee *callee_new(const Wire__Order *order, int *far_socket);
/* Removes from idle one that can take the call; NULL if there is none. */
struct callee *callee_find(struct deque *idle, const Wire__Call *call);
/* input is -1 or a descriptor. False, with errno, if the process has gone. */
bool callee_call(struct callee *callee, const Wire__Order *order, uint32_t slot, int input);
/* Never blocks. */
enum callee_news callee_listen(struct callee *callee, int32_t *status);
/* Asks each to exit, kills those that have not within a second, and empties the list. */
void callee_end_all(struct deque *callees);
/* Once its process is reaped, or if it has none. Takes NULL. */
void callee_free(struct callee *callee);
