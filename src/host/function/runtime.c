/* The program's end of function tasks; host/guardian/function_process.h has the other, and the
 * protocol. It needs only the C library, since --source compiles it on nodes that have no
 * libmuster. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <muster/function.h>

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define PROTOCOL "2"
enum { SOCKET = 3, GREETING = -1, CALL_MAX_BYTES = 1 << 18, NOT_RUN = 126, NOT_FOUND = 127 };

enum { BURST_CALLS = 2048, BURST_OUTPUT_BYTES = 32768 };

struct request {
    uint32_t size;
    uint32_t calls;
    uint64_t seq;
};

struct reply {
    int64_t status;
    uint64_t runtime_us;
};

struct burst_status {
    uint32_t started;
    uint32_t unused;
    struct burst_status_line {
        uint32_t runtime_us;
        int32_t piped_bytes[2];
    } lines[BURST_CALLS];
};

struct offer {
    const struct muster_function *functions;
    size_t count;
    struct burst_status *burst_status;
    int directory; /* the last call's, which it may have left */
    int pipes[2];  /* copies of standard output and error, which a function may redirect */
    int readable;  /* an epoll of their reading ends, or -1 */
    /* A packet's variables stay in the environment until the next packet's replace them. */
    char texts[2][CALL_MAX_BYTES];
    char seqs[2][40];     /* variables too, which each call writes over */
    size_t own_variables; /* how many of the environment's were in those two */
    uint64_t last_us;     /* when the last call ended, or the packet came */
    char *words[CALL_MAX_BYTES + 1];
};

static int dispatch(const struct muster_function *functions, size_t count, int argc, char **argv)
{
    for (size_t i = 0; argc > 0 && i < count; i++) {
        if (strcmp(functions[i].name, argv[0]) == 0) {
            optind = errno = 0;
            return functions[i].call(argc, argv);
        }
    }
    if (argc > 0)
        fprintf(stderr, "%s has no function '%s'; it offers:", program_invocation_name, argv[0]);
    else
        fprintf(stderr, "usage: %s FUNCTION [ARGUMENT]...\nfunctions:", program_invocation_name);
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, " %s", functions[i].name);
    fputc('\n', stderr);
    return NOT_FOUND;
}

static void replace_input(int fd)
{
    __fpurge(stdin);
    clearerr(stdin);
    if (fd == STDIN_FILENO)
        return;
    dup2(fd, STDIN_FILENO);
    close(fd);
}

/* Returns the size, and *input is -1 unless a descriptor is attached. */
static ssize_t receive(void *text, int *input)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control;
    struct iovec part = {text, CALL_MAX_BYTES};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(SOCKET, &message, 0));
    *input = -1;
    if (size > 0 && CMSG_FIRSTHDR(&message))
        memcpy(input, CMSG_DATA(&control.header), sizeof *input);
    /* With no descriptor left for its input, a task would seem to have none. */
    if (size > 0 && (message.msg_flags & MSG_CTRUNC)) {
        errno = EMFILE;
        return -1;
    }
    return size;
}

static uint64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

/* An empty name means that of the last call, or at first the one that main() left. */
static void enter(struct offer *offer, const char *directory)
{
    if (!*directory && offer->directory >= 0 && fchdir(offer->directory) == 0)
        return;
    if (*directory && chdir(directory) != 0) {
        fprintf(stderr, "muster: cannot enter %s: %s\n", directory, strerror(errno));
        exit(NOT_RUN);
    }
    if (*directory && offer->directory >= 0)
        close(offer->directory);
    offer->directory = open(".", O_PATH | O_CLOEXEC);
}

static size_t count_own_variables(const struct offer *offer)
{
    const uintptr_t start = (uintptr_t)offer->texts,
                    size = sizeof offer->texts + sizeof offer->seqs;
    size_t count = 0;
    for (char **variable = environ; variable && *variable; variable++)
        count += (uintptr_t)*variable - start < size;
    return count;
}

/* Without printf, which would take longer than an empty call. */
static void write_seqs(struct offer *offer, uint64_t seq)
{
    char digits[24] = {0};
    size_t first = sizeof digits - 1;
    do {
        digits[--first] = (char)('0' + seq % 10);
        seq /= 10;
    } while (seq);
    memcpy(stpcpy(offer->seqs[0], "MUSTER_SEQ="), digits + first, sizeof digits - first);
    memcpy(stpcpy(offer->seqs[1], "PARALLEL_SEQ="), digits + first, sizeof digits - first);
}

/* Returns what follows the variables. */
static char *skip_variables(char *text)
{
    while (*text)
        text += strlen(text) + 1;
    return text + 1;
}

static void put_variables(struct offer *offer, char *text)
{
    for (; *text; text += strlen(text) + 1)
        putenv(text);
    putenv(offer->seqs[0]);
    putenv(offer->seqs[1]);
    offer->own_variables = count_own_variables(offer);
}

/* Makes the call at *text, and moves that past it. */
static struct reply call(struct offer *offer, char **text)
{
    uint32_t count;
    memcpy(&count, *text, sizeof count);
    *text += sizeof count;
    for (uint32_t i = 0; i < count; i++, *text += strlen(*text) + 1)
        offer->words[i] = *text;
    offer->words[count] = NULL;
    const int status = dispatch(offer->functions, offer->count, (int)count, offer->words);
    fflush(NULL);
    if (ferror(stdout)) {
        fputs("muster: the function's standard output cannot be written\n", stderr);
        exit(EXIT_FAILURE);
    }
    const uint64_t start_us = offer->last_us;
    offer->last_us = now_us();
    return (struct reply){status & 255, offer->last_us - start_us};
}

/* System calls are most of what an empty call costs. With this, one shows both pipes empty. */
static int watch_pipes(const struct offer *offer)
{
    const int readable = epoll_create1(EPOLL_CLOEXEC);
    int ends[2] = {-1, -1};
    bool watched = readable >= 0;
    for (size_t i = 0; watched && i < 2; i++) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", offer->pipes[i]);
        ends[i] = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        watched = epoll_ctl(readable, EPOLL_CTL_ADD, ends[i],
                            &(struct epoll_event){.events = EPOLLIN}) == 0;
    }
    if (watched)
        return readable;
    const int opened[] = {readable, ends[0], ends[1]};
    for (size_t i = 0; i < 3; i++)
        if (opened[i] >= 0)
            close(opened[i]);
    return -1;
}

/* Notes how call number started ended. False unless the next may start. */
static bool go_on(const struct offer *offer, uint32_t started, struct reply reply)
{
    if (!offer->burst_status || reply.status != 0 || reply.runtime_us > UINT32_MAX)
        return false;
    struct burst_status_line *line = &offer->burst_status->lines[started - 1];
    line->runtime_us = (uint32_t)reply.runtime_us;
    const bool may_be_silent = started == 1 || !(line[-1].piped_bytes[0] | line[-1].piped_bytes[1]);
    const bool silent =
        may_be_silent && epoll_wait(offer->readable, &(struct epoll_event){0}, 1, 0) == 0;
    line->piped_bytes[0] = line->piped_bytes[1] = 0;
    for (size_t i = 0; !silent && i < 2; i++)
        if (ioctl(offer->pipes[i], FIONREAD, &line->piped_bytes[i]) != 0 ||
            line->piped_bytes[i] > BURST_OUTPUT_BYTES)
            return false;
    return __sync_bool_compare_and_swap(&offer->burst_status->started, started, started + 1);
}

/* Returns the reply to the last call that it makes. */
static struct reply answer_requests(struct offer *offer, char *text, const char *end)
{
    offer->last_us = now_us();
    char *last_variables = NULL;
    for (uint32_t started = 1;;) {
        struct request request;
        memcpy(&request, text, sizeof request);
        char *directory = text + sizeof request, *variables = directory + strlen(directory) + 1;
        text = skip_variables(variables);
        const bool repeats = last_variables &&
                             skip_variables(last_variables) - last_variables == text - variables &&
                             memcmp(last_variables, variables, (size_t)(text - variables)) == 0;
        last_variables = variables;
        for (uint32_t i = 0; i < request.calls; i++, started++) {
            /* The last call may have changed the variables, or the directory. */
            write_seqs(offer, request.seq + i);
            if ((!i && !repeats) || count_own_variables(offer) != offer->own_variables)
                put_variables(offer, variables);
            enter(offer, i ? "" : directory);
            const struct reply reply = call(offer, &text);
            if (text == end || !go_on(offer, started, reply))
                return reply;
        }
    }
}

/* Takes the attached descriptor, or -1. */
static struct reply answer_packet(struct offer *offer, char *text, const char *end, int attached)
{
    struct request first;
    memcpy(&first, text, sizeof first);
    const bool has_input =
        attached >= 0 && first.calls == 1 && text + sizeof first + first.size == end;
    if (has_input) {
        replace_input(attached);
    } else if (attached >= 0) {
        void *burst_status = mmap(NULL, sizeof(struct burst_status), PROT_READ | PROT_WRITE,
                                  MAP_SHARED, attached, 0);
        offer->burst_status =
            burst_status == MAP_FAILED ? NULL : (struct burst_status *)burst_status;
        close(attached);
        offer->readable = watch_pipes(offer);
    }
    const struct reply reply = answer_requests(offer, text, end);
    if (has_input)
        replace_input(open("/dev/null", O_RDONLY));
    return reply;
}

static int serve(struct offer *offer)
{
    struct reply reply = {GREETING, 0};
    for (size_t turn = 0;; turn = !turn) {
        if (TEMP_FAILURE_RETRY(send(SOCKET, &reply, sizeof reply, MSG_NOSIGNAL)) < 0)
            break;
        char *text = offer->texts[turn];
        int attached;
        const ssize_t size = receive(text, &attached);
        if (size == 0)
            return EXIT_SUCCESS;
        if (size < 0)
            break;
        reply = answer_packet(offer, text, text + size, attached);
    }
    perror("muster: cannot take a call on descriptor 3");
    return NOT_RUN;
}

int muster_offer(const struct muster_function *functions, size_t count, int argc, char **argv)
{
    const char *protocol = getenv("MUSTER_CALLS");
    if (!protocol)
        return dispatch(functions, count, argc - 1, argv + 1);
    if (strcmp(protocol, PROTOCOL) != 0) {
        fprintf(stderr, "%s was built for another version of Muster\n", program_invocation_name);
        return NOT_RUN;
    }
    unsetenv("MUSTER_CALLS");
    fcntl(SOCKET, F_SETFD, FD_CLOEXEC);
    static struct offer offer; /* the environment points into it */
    offer.functions = functions;
    offer.count = count;
    offer.directory = offer.readable = -1;
    for (int i = 0; i < 2; i++)
        offer.pipes[i] = fcntl(STDOUT_FILENO + i, F_DUPFD_CLOEXEC, SOCKET + 1);
    return serve(&offer);
}
