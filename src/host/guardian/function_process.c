#include "host/guardian/function_process.h"

#include "host/clock.h"
#include "host/packet.h"
#include "host/process.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GRACE_MS = 1000, GREETING = -1 };

/* Of what precedes the colon in PROGRAM:NAME, which the node has checked for. */
static size_t program_size(const Wire__Call *call)
{
    const char *first = (const char *)call->words.data;
    return (size_t)(strrchr(first, ':') - first);
}

struct callee *callee_new(const Wire__Order *order, int *far_socket)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return NULL;
    const Wire__Call *call = order->call;
    struct callee *callee = alloc_zeroed(1, sizeof *callee);
    *callee = (struct callee){.job = call->job,
                              .gpus = call->gpus,
                              .program = alloc_bytes(call->words.data, program_size(call)),
                              .directory = alloc_string(order->directory),
                              .marker = order->id,
                              .socket = sockets[0],
                              .pipes = {-1, -1}};
    *far_socket = sockets[1];
    return callee;
}

bool callee_suits(const struct callee *callee, const Wire__Call *call)
{
    const size_t size = program_size(call);
    return callee->job == call->job && callee->gpus == call->gpus &&
           strlen(callee->program) == size && memcmp(callee->program, call->words.data, size) == 0;
}

struct callee *callee_find(struct deque *idle, const Wire__Call *call)
{
    for (size_t i = idle->count; i-- > 0;) {
        struct callee *callee = deque_at(idle, i);
        if (callee_suits(callee, call)) {
            deque_remove(idle, callee);
            return callee;
        }
    }
    return NULL;
}

/* Without printf, which would take longer than an empty call. */
static void add_variable(struct buffer *packet, const char *prefix, uint64_t number)
{
    char digits[24] = {0};
    size_t first = sizeof digits - 1;
    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    buffer_add_text(packet, prefix);
    buffer_add(packet, digits + first, sizeof digits - first);
}

void callee_add(struct callee *callee, const Wire__Order *order, uint32_t slot)
{
    struct buffer *packet = &callee->packet;
    const size_t start = packet->size;
    uint32_t size = 0;
    buffer_add(packet, &size, sizeof size);
    if (order->make_directory || strcmp(callee->directory, order->directory) != 0) {
        free(callee->directory);
        callee->directory = alloc_string(order->directory);
        buffer_add_text(packet, order->directory);
    }
    buffer_add_byte(packet, '\0');
    for (size_t i = 0; i < order->n_variables; i++)
        buffer_add(packet, order->variables[i], strlen(order->variables[i]) + 1);
    add_variable(packet, "MUSTER_SEQ=", order->call->seq);
    add_variable(packet, "MUSTER_ATTEMPT=", order->call->attempt);
    add_variable(packet, "PARALLEL_SEQ=", order->call->seq);
    add_variable(packet, "PARALLEL_JOBSLOT=", slot);
    buffer_add_byte(packet, '\0');
    const size_t skipped = strlen(callee->program) + 1;
    buffer_add(packet, order->call->words.data + skipped, order->call->words.len - skipped);
    size = (uint32_t)(packet->size - start - sizeof size);
    memcpy(packet->data + start, &size, sizeof size);
}

bool callee_send(struct callee *callee, int attached)
{
    const bool sent =
        packet_send(callee->socket, callee->packet.data, callee->packet.size, attached);
    buffer_clear(&callee->packet);
    return sent;
}

int callee_open_tally(struct callee *callee)
{
    const int fd = memfd_create("tally", MFD_CLOEXEC);
    if (fd < 0)
        return -1;
    void *tally = ftruncate(fd, sizeof *callee->tally) == 0
                      ? mmap(NULL, sizeof *callee->tally, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                      : MAP_FAILED;
    if (tally == MAP_FAILED) {
        close(fd);
        return -1;
    }
    callee->tally = tally;
    return fd;
}

enum callee_news callee_listen(struct callee *callee, struct callee_reply *reply)
{
    const ssize_t size = recv(callee->socket, reply, sizeof *reply, MSG_DONTWAIT | MSG_TRUNC);
    if (size < 0 && errno == EAGAIN)
        return CALLEE_SILENT;
    /* A program may have a use of its own for descriptor 3. */
    if (size != sizeof *reply ||
        (callee->greeted ? reply->status < 0 || reply->status > 255 : reply->status != GREETING))
        return CALLEE_HUNG_UP;
    if (!callee->greeted) {
        callee->greeted = true;
        return CALLEE_GREETED;
    }
    return CALLEE_RETURNED;
}

void callee_end_all(struct deque *callees)
{
    for (size_t i = 0; i < callees->count; i++)
        shutdown(((struct callee *)deque_at(callees, i))->socket, SHUT_RDWR);
    const uint64_t deadline_ms = clock_steady_ms() + GRACE_MS;
    for (struct callee *callee; (callee = deque_pop_front(callees)); callee_free(callee)) {
        if (!process_await(callee->pid, deadline_ms)) {
            kill(-callee->pid, SIGKILL);
            kill(callee->pid, SIGKILL);
            /* One that sleeps in the kernel must not hold up the killing of others. */
            process_await(callee->pid, deadline_ms + GRACE_MS);
        }
        waitpid(callee->pid, NULL, WNOHANG);
    }
    deque_free(callees, NULL);
}

void callee_free(struct callee *callee)
{
    if (!callee)
        return;
    const int descriptors[] = {callee->socket, callee->pipes[0], callee->pipes[1]};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    if (callee->tally)
        munmap(callee->tally, sizeof *callee->tally);
    buffer_free(&callee->packet);
    free(callee->program);
    free(callee->directory);
    free(callee);
}
