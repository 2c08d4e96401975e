/* A lasting process whose functions the guardian calls as tasks, and the protocol between the
 * two. host/function/runtime.c is the other end.
 *
 * The process starts with FUNCTION_PROCESS_VARIABLE set, and with a packet socket as descriptor
 * 3. A packet is one or more requests. A request is a struct function_process_request, and then
 * NUL-ended texts: a directory to enter (or an empty text), variables, and an empty text. Its calls
 * follow, each a 32-bit argc and then argv. The process sends a reply of status -1 when it is
 * ready. It answers each packet with the reply to the last call that it made, once the output is in
 * its pipes, and exits at the end of the socket. A lone call may have its standard input attached.
 * A packet of several is a burst, and the first burst has the burst status attached.
 *
 * Programs outlast a version of Muster, so any change to this needs a new number. */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "wire/guardian.pb-c.h"

#include <stdbool.h>
#include <sys/types.h>

#define FUNCTION_PROCESS_VARIABLE "MUSTER_CALLS=2"

enum { FUNCTION_PROCESS_BURST_CALLS = 2048, FUNCTION_PROCESS_BURST_OUTPUT_BYTES = 32768 };

struct function_process_request {
    uint32_t size; /* of what follows */
    uint32_t calls;
    uint64_t seq; /* of the first; the process sets MUSTER_SEQ and PARALLEL_SEQ */
};

struct function_process_reply {
    int64_t status;
    uint64_t runtime_us;
};

/* Shared memory. After each call of a burst that succeeds, the process fills in a line, and goes on
 * only if it can add 1 to started, which the guardian prevents by setting it to 0. */
struct function_process_burst_status {
    _Atomic uint32_t started;
    uint32_t unused;
    struct function_process_line {
        uint32_t runtime_us;
        int32_t piped_bytes[2]; /* all that then waited in each pipe */
    } lines[FUNCTION_PROCESS_BURST_CALLS];
};

struct function_process {
    uint64_t job;
    uint64_t gpus;
    char *program;
    char *directory;
    uint64_t marker;         /* the order that started it */
    pid_t pid;               /* 0 until it has started */
    struct sandbox *sandbox; /* if it is confined; the pid is then the sandbox's */
    int socket;
    int pipes[2]; /* of its output and its errors; -1 if it has the guardian's */
    bool greeted;
    bool short_calls; /* its last call was short, and wrote little */
    struct function_process_burst_status *burst_status;
    struct buffer packet;
};

enum function_process_news {
    FUNCTION_PROCESS_SILENT,
    FUNCTION_PROCESS_GREETED,
    FUNCTION_PROCESS_RETURNED,
    FUNCTION_PROCESS_HUNG_UP
};

/* One that is yet to start, with *far_socket. NULL, with errno, for want of descriptors. */
struct function_process *function_process_new(const Wire__Order *order, int *far_socket);
/* Removes from idle one that can take the call; NULL if there is none. */
struct function_process *function_process_find(struct deque *idle, const Wire__Call *call);
bool function_process_suits(const struct function_process *process, const Wire__Call *call);
/* Adds the order's calls to the packet. */
void function_process_add(struct function_process *process, const Wire__Order *order,
                          uint32_t slot);
/* Sends the packet. attached is -1 or a descriptor. False, with errno, if the process has gone. */
bool function_process_send(struct function_process *process, int attached);
/* Maps a burst status, and returns its descriptor, or -1. */
int function_process_open_burst_status(struct function_process *process);
/* Never blocks. */
enum function_process_news function_process_listen(struct function_process *process,
                                                   struct function_process_reply *reply);
/* Asks each to exit, kills those that have not within a second, and empties the list. */
void function_process_end_all(struct deque *function_processes);
/* Once its process is reaped, or if it has none. Takes NULL. */
void function_process_free(struct function_process *process);
