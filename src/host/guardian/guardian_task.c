/* The guardian process, and its thread that takes orders. */
#include "host/guardian/guardian_task.h"

#include "base/file.h"
#include "host/clock.h"
#include "host/guardian/function_process.h"
#include "host/guardian/guardian.h"
#include "host/idle/priority.h"
#include "host/packet.h"
#include "wire/proto.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { THREAD_STACK_BYTES = 512 << 10, MAIL_BYTES = 2048, MAIL_MS = 4 };

void ward_marker(uint64_t id, char *marker, size_t size)
{
    snprintf(marker, size, "MUSTER_WARD=%" PRIu64, id);
}

void ward_send_mail(const struct wards *wards, struct ward_mail *mail)
{
    /* A failure means that the node is gone, which the listening thread learns as well. */
    if (mail->frames.size)
        send(wards->socket, mail->frames.data, mail->frames.size, MSG_NOSIGNAL);
    buffer_free(&mail->frames);
}

static void post(const struct ward *ward, struct ward_mail *mail, Wire__Report *report)
{
    report->id = ward->order->id;
    report->slot = ward->order->slot;
    report->lane = ward->lane;
    if (!mail->frames.size)
        mail->due_ms = clock_steady_ms() + MAIL_MS;
    proto_pack_frame(report, &mail->frames);
}

void ward_report(const struct wards *wards, const struct ward *ward, struct ward_mail *mail,
                 Wire__Report *report)
{
    post(ward, mail, report);
    if (!ward->order->call || !report->result || mail->frames.size >= MAIL_BYTES)
        ward_send_mail(wards, mail);
}

void ward_report_unstarted(struct wards *wards, const struct ward *ward, const char *why)
{
    Wire__Result result = WIRE__RESULT__INIT;
    Wire__Report report = WIRE__REPORT__INIT;
    report.result = &result;
    report.killed = !why;
    if (why) {
        result.kind = WIRE__RESULT__KIND__RETURNED;
        result.trouble = proto_borrow(why);
    }
    post(ward, &wards->unstarted, &report);
}

void ward_unlock(struct wards *wards)
{
    struct ward_mail mail = wards->unstarted;
    wards->unstarted = (struct ward_mail){0};
    pthread_mutex_unlock(&wards->lock);
    ward_send_mail(wards, &mail);
}

bool ward_wait_until(struct wards *wards, pthread_cond_t *condition, uint64_t steady_ms)
{
    const struct timespec deadline = clock_deadline(steady_ms);
    return pthread_cond_clockwait(condition, &wards->lock, CLOCK_MONOTONIC, &deadline) == 0;
}

bool ward_start_thread(struct wards *wards, void *(*body)(void *))
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    const bool started = pthread_create(&thread, &attributes, body, wards) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static void dismiss(struct wards *wards, uint64_t job)
{
    for (size_t left = wards->callees.count; left > 0; left--) {
        struct callee *callee = deque_pop_front(&wards->callees);
        deque_push_back(callee->job == job ? &wards->dismissed : &wards->callees, callee);
    }
    pthread_cond_signal(&wards->work_for_reaper);
}

/* Takes the order. */
static void obey(struct wards *wards, Wire__Order *order)
{
    switch (order->kind) {
    case WIRE__ORDER__KIND__START:
        ward_accept(wards, order);
        return;
    case WIRE__ORDER__KIND__KILL:
    case WIRE__ORDER__KIND__WITHDRAW:
        ward_doom(wards, order);
        return;
    case WIRE__ORDER__KIND__DISMISS:
        dismiss(wards, order->call->job);
        ward_end_leftovers(wards, order);
        return;
    case WIRE__ORDER__KIND__RENEW:
        ward_lease_renew(wards, order);
        break;
    case WIRE__ORDER__KIND__EXPIRE:
        ward_lease_expire_all(wards);
        break;
    case WIRE__ORDER__KIND__PAUSE:
        ward_pause(wards);
        break;
    case WIRE__ORDER__KIND__RESUME:
        wards->paused = false;
        priority_lower_session();
        process_signal_descendants(SIGCONT);
        break;
    case WIRE__ORDER__KIND__DEFER:
        wards->deferring = true;
        priority_start_session();
        priority_lower_session();
        break;
    default:
        wards->spare_leftovers = true;
    }
    proto_free(order);
}

/* The message is a slot's number alone. The descriptor stays open until the slot's next comes. */
static void keep_lock(struct wards *wards, const char *message, int fd)
{
    uint32_t slot;
    memcpy(&slot, message, sizeof slot);
    int *kept = map_get(&wards->shared_locks, slot + UINT64_C(1));
    if (kept)
        file_close(kept);
    else
        map_put(&wards->shared_locks, slot + UINT64_C(1), kept = alloc_zeroed(1, sizeof *kept));
    *kept = fd;
}

static void *listen_for_orders(void *argument)
{
    struct wards *wards = argument;
    char *bytes = alloc_resize(NULL, GUARDIAN_MESSAGE_MAX_BYTES, 1);
    int lock;
    for (ssize_t size;
         (size = packet_receive(wards->socket, bytes, GUARDIAN_MESSAGE_MAX_BYTES, &lock)) > 0;) {
        if (size == sizeof(uint32_t)) { /* shorter than any order */
            keep_lock(wards, bytes, lock);
            continue;
        }
        for (const char *frame = bytes; frame < bytes + size;) {
            const size_t frame_size = proto_frame_size(frame);
            frame += PROTO_FRAME_HEADER_BYTES;
            Wire__Order *order = proto_unpack(&wire__order__descriptor, frame, frame_size);
            frame += frame_size;
            pthread_mutex_lock(&wards->lock);
            obey(wards, order);
            if (frame == bytes + size)
                ward_admit(wards);
            ward_unlock(wards);
        }
    }
    free(bytes);
    pthread_mutex_lock(&wards->lock);
    wards->ending = true;
    ward_lease_kill_holders(wards);
    pthread_cond_signal(&wards->work_for_reaper);
    pthread_mutex_unlock(&wards->lock);
    return NULL;
}

/* Tasks inherit all of this. With no terminal, one that asks for a password fails at once,
 * where a background process would be stopped in silence. */
static void leave_the_node(bool shares_output)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    setpgid(0, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, WARD_GUARDIAN_NAME); /* so that `pkill -9 muster` leaves it to clean up */
    const int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0) {
        ioctl(terminal, TIOCNOTTY);
        close(terminal);
    }
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= (shares_output ? STDIN_FILENO : STDERR_FILENO); fd++)
        dup2(nothing, fd);
    close(nothing);
}

void ward_main(int socket, const char *spool, bool shares_output)
{
    leave_the_node(shares_output);
    struct wards wards = {.socket = socket,
                          .spool = spool,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .work_for_keepers = PTHREAD_COND_INITIALIZER,
                          .work_for_reaper = PTHREAD_COND_INITIALIZER,
                          .progress = PTHREAD_COND_INITIALIZER};
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    wards.max_descriptors = open_files.rlim_max;
    if (open_files.rlim_cur < open_files.rlim_max) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max});
        wards.open_files = &open_files;
    }
    const bool listening =
        ward_signal_start(&wards) && ward_start_thread(&wards, listen_for_orders);
    if (listening)
        ward_reap(&wards);
    file_remove_tree(spool);
    _exit(!listening);
}
