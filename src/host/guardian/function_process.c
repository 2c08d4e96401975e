#include "host/guardian/function_process.h"

#include "host/clock.h"
#include "host/guardian/guardian_task.h"
#include "host/packet.h"
#include "host/process.h"
#include "host/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { GRACE_MS = 1000, GREETING = -1 };

struct function_process *function_process_new(const Wire__Order *order, int *far_socket)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return NULL;
    const Wire__Call *call = order->call;
    struct function_process *process = alloc_zeroed(1, sizeof *process);
    *process = (struct function_process){.job = call->job,
                                         .gpus = call->gpus,
                                         .program = alloc_string(call->program),
                                         .directory = alloc_string(order->directory),
                                         .marker = order->id,
                                         .socket = sockets[0],
                                         .pipes = {-1, -1}};
    *far_socket = sockets[1];
    return process;
}

bool function_process_suits(const struct function_process *process, const Wire__Call *call)
{
    return process->job == call->job && process->gpus == call->gpus &&
           strcmp(process->program, call->program) == 0;
}

struct function_process *function_process_find(struct deque *idle, const Wire__Call *call)
{
    for (size_t i = idle->count; i-- > 0;) {
        struct function_process *process = deque_at(idle, i);
        if (function_process_suits(process, call)) {
            deque_remove(idle, process);
            return process;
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

void function_process_add(struct function_process *process, const Wire__Order *order, uint32_t slot)
{
    struct buffer *packet = &process->packet;
    const size_t start = packet->size;
    struct function_process_request request = {.calls = order->call->count,
                                               .seq = order->call->seq};
    buffer_add(packet, &request, sizeof request);
    if (order->make_directory || strcmp(process->directory, order->directory) != 0) {
        free(process->directory);
        process->directory = alloc_string(order->directory);
        buffer_add_text(packet, order->directory);
    }
    buffer_add_byte(packet, '\0');
    for (size_t i = 0; i < order->n_variables; i++)
        buffer_add(packet, order->variables[i], strlen(order->variables[i]) + 1);
    add_variable(packet, "MUSTER_ATTEMPT=", order->call->attempt);
    add_variable(packet, "PARALLEL_JOBSLOT=", slot);
    if (order->slot_variable[0]) {
        buffer_add_text(packet, order->slot_variable);
        add_variable(packet, "=", slot - 1);
    }
    buffer_add_byte(packet, '\0');
    const size_t words = packet->size;
    buffer_add(packet, order->call->words.data, order->call->words.len);
    buffer_resize(packet, words + guardian_task_fill_slot(order, slot, packet->data + words,
                                                          packet->size - words));
    request.size = (uint32_t)(packet->size - start - sizeof request);
    memcpy(packet->data + start, &request, sizeof request);
}

bool function_process_send(struct function_process *process, int attached)
{
    const bool sent =
        packet_send(process->socket, process->packet.data, process->packet.size, attached);
    buffer_clear(&process->packet);
    return sent;
}

int function_process_open_burst_status(struct function_process *process)
{
    const int fd = memfd_create("burst-status", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -1;
    /* If the process could shorten the file, reading it would kill the guardian. */
    void *burst_status =
        ftruncate(fd, sizeof *process->burst_status) == 0 &&
                fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0
            ? mmap(NULL, sizeof *process->burst_status, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
            : MAP_FAILED;
    if (burst_status == MAP_FAILED) {
        close(fd);
        return -1;
    }
    process->burst_status = burst_status;
    return fd;
}

enum function_process_news function_process_listen(struct function_process *process,
                                                   struct function_process_reply *reply)
{
    const ssize_t size = recv(process->socket, reply, sizeof *reply, MSG_DONTWAIT | MSG_TRUNC);
    if (size < 0 && errno == EAGAIN)
        return FUNCTION_PROCESS_SILENT;
    /* A program may have a use of its own for descriptor 3. */
    if (size != sizeof *reply ||
        (process->greeted ? reply->status < 0 || reply->status > 255 : reply->status != GREETING))
        return FUNCTION_PROCESS_HUNG_UP;
    if (!process->greeted) {
        process->greeted = true;
        return FUNCTION_PROCESS_GREETED;
    }
    return FUNCTION_PROCESS_RETURNED;
}

void function_process_end_all(struct deque *function_processes)
{
    for (size_t i = 0; i < function_processes->count; i++)
        shutdown(((struct function_process *)deque_at(function_processes, i))->socket, SHUT_RDWR);
    const uint64_t deadline_ms = clock_steady_ms() + GRACE_MS;
    for (struct function_process *process; (process = deque_pop_front(function_processes));
         function_process_free(process))
        if (!process->sandbox)
            process_end_group(process->pid, deadline_ms);
        else
            process_await(process->pid, deadline_ms);
    deque_free(function_processes, NULL);
}

void function_process_free(struct function_process *process)
{
    if (!process)
        return;
    sandbox_close(process->sandbox);
    const int descriptors[] = {process->socket, process->pipes[0], process->pipes[1]};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    if (process->burst_status)
        munmap(process->burst_status, sizeof *process->burst_status);
    buffer_free(&process->packet);
    free(process->program);
    free(process->directory);
    free(process);
}
