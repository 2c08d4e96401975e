#include "host/guardian/guardian.h"

#include "base/file.h"
#include "host/clock.h"
#include "host/guardian/guardian_process.h"
#include "host/idle/priority.h"
#include "host/packet.h"
#include "wire/proto.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The guardian itself gives up on a process after 5 s. */
enum { END_HOLDERS_MS = 7000, FLUSH_AGAIN_MS = 100 };

struct shared_lock {
    uint32_t slot;
    int fd;
};

struct guardian {
    pid_t pid;
    int socket;
    char *spool;
    struct buffer unsent; /* frames */
    struct deque unsent_locks;
    char received[GUARDIAN_MESSAGE_MAX_BYTES];
};

static bool fork_guardian(struct guardian *guardian, enum guardian_sharing sharing,
                          struct error *error)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return fail_errno(error, "cannot make a socket");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    guardian->pid = fork();
    if (guardian->pid == 0) {
        close(sockets[0]);
        guardian_process_main(sockets[1], guardian->spool, sharing);
    }
    if (guardian->pid < 0) {
        error_format_errno(error, "cannot start a process");
        close(sockets[0]);
    }
    close(sockets[1]);
    guardian->socket = sockets[0];
    return guardian->pid > 0;
}

struct guardian *guardian_start(const char *tmpdir, enum guardian_sharing sharing,
                                struct error *error)
{
    unsetenv("MUSTER_GROUP"); /* this node may be a member of one, but its tasks are not */
    struct guardian *guardian = alloc_zeroed(1, sizeof *guardian);
    char *parent = realpath(tmpdir, NULL);
    guardian->spool = alloc_format("%s/muster-XXXXXX", parent ? parent : tmpdir);
    free(parent);
    if (!mkdtemp(guardian->spool))
        error_format_errno(error, "cannot create a temporary directory in %s", tmpdir);
    else if (fork_guardian(guardian, sharing, error))
        return guardian;
    else
        rmdir(guardian->spool);
    free(guardian->spool);
    free(guardian);
    return NULL;
}

const char *guardian_spool(const struct guardian *guardian)
{
    return guardian->spool;
}

pid_t guardian_process_id(const struct guardian *guardian)
{
    return guardian->pid;
}

int guardian_descriptor(const struct guardian *guardian)
{
    return guardian->socket;
}

bool guardian_order(struct guardian *guardian, const Wire__Order *order)
{
    const size_t before = guardian->unsent.size;
    proto_pack_frame(order, &guardian->unsent);
    if (guardian->unsent.size - before > GUARDIAN_MESSAGE_MAX_BYTES) {
        buffer_resize(&guardian->unsent, before);
        return false;
    }
    /* Beside a busy owner, a session of the least weight takes a second to get round to it. */
    if (order->kind == WIRE__ORDER__KIND__PAUSE)
        priority_restore_session(guardian->pid);
    return true;
}

bool guardian_share_lock(struct guardian *guardian, uint32_t slot, int fd)
{
    const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return false;
    struct shared_lock *lock = alloc_zeroed(1, sizeof *lock);
    *lock = (struct shared_lock){slot, copy};
    deque_push_back(&guardian->unsent_locks, lock);
    return true;
}

static void free_lock(void *lock)
{
    close(((struct shared_lock *)lock)->fd);
    free(lock);
}

bool guardian_flush(struct guardian *guardian)
{
    for (struct shared_lock *lock; (lock = deque_pop_front(&guardian->unsent_locks));
         free_lock(lock)) {
        if (!packet_send(guardian->socket, &lock->slot, sizeof lock->slot, lock->fd) &&
            errno != EPIPE) {
            deque_push_front(&guardian->unsent_locks, lock);
            return false;
        }
    }
    struct buffer *unsent = &guardian->unsent;
    while (unsent->size) {
        /* As many whole orders as fit in one message, which wakes the guardian once. */
        size_t size = 0;
        while (size < unsent->size) {
            const size_t next = PROTO_FRAME_HEADER_BYTES + proto_frame_size(unsent->data + size);
            if (size + next > GUARDIAN_MESSAGE_MAX_BYTES)
                break;
            size += next;
        }
        if (send(guardian->socket, unsent->data, size, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 &&
            errno != EPIPE)
            return false;
        buffer_drop_front(unsent, size);
    }
    return true;
}

bool guardian_receive(struct guardian *guardian, struct arena *arena, struct deque *reports,
                      bool *died)
{
    const ssize_t size =
        recv(guardian->socket, guardian->received, sizeof guardian->received, MSG_DONTWAIT);
    *died = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
    for (const char *frame = guardian->received; frame - guardian->received < size;) {
        const size_t frame_size = proto_frame_size(frame);
        frame += PROTO_FRAME_HEADER_BYTES;
        deque_push_back(reports,
                        proto_unpack_into(arena, &wire__report__descriptor, frame, frame_size));
        frame += frame_size;
    }
    return size > 0;
}

void guardian_end_holders(struct guardian *guardian)
{
    Wire__Order order = WIRE__ORDER__INIT;
    order.kind = WIRE__ORDER__KIND__EXPIRE;
    guardian_order(guardian, &order);
    const uint64_t give_up_ms = clock_steady_ms() + END_HOLDERS_MS;
    struct arena arena = {0};
    struct deque reports = {0};
    bool ended = false, died = false;
    while (!ended && !died && clock_steady_ms() < give_up_ms) {
        guardian_flush(guardian);
        poll(&(struct pollfd){.fd = guardian->socket, .events = POLLIN}, 1, FLUSH_AGAIN_MS);
        guardian_receive(guardian, &arena, &reports, &died);
        for (Wire__Report *report; (report = deque_pop_front(&reports));)
            ended = ended || (report->id == 0 && !report->memory);
        arena_clear(&arena);
    }
    deque_free(&reports, NULL);
    arena_free(&arena);
    if (!ended)
        process_end_descendants();
}

void guardian_end(struct guardian *guardian, bool spare_leftovers)
{
    if (!guardian)
        return;
    if (spare_leftovers) {
        Wire__Order order = WIRE__ORDER__INIT;
        order.kind = WIRE__ORDER__KIND__LEAVE;
        guardian_order(guardian, &order);
        guardian_flush(guardian);
    }
    shutdown(guardian->socket, SHUT_RDWR);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(guardian->pid, &status, 0));
    if (status != 0) {
        process_end_descendants();
        file_remove_tree(guardian->spool);
    }
    close(guardian->socket);
    buffer_free(&guardian->unsent);
    deque_free(&guardian->unsent_locks, free_lock);
    free(guardian->spool);
    free(guardian);
}
