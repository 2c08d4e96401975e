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

void guardian_task_marker(uint64_t id, char *marker, size_t size)
{
    snprintf(marker, size, "MUSTER_WARD=%" PRIu64, id);
}

void guardian_task_send_mail(const struct guardian_tasks *guardian_tasks,
                             struct guardian_task_mail *mail)
{
    /* A failure means that the node is gone, which the listening thread learns as well. */
    if (mail->frames.size)
        send(guardian_tasks->socket, mail->frames.data, mail->frames.size, MSG_NOSIGNAL);
    buffer_free(&mail->frames);
}

static void post(const struct guardian_task *guardian_task, struct guardian_task_mail *mail,
                 Wire__Report *report)
{
    report->id = guardian_task->order->id;
    report->slot = guardian_task->order->slot;
    report->lane = guardian_task->lane;
    if (!mail->frames.size)
        mail->due_ms = clock_steady_ms() + MAIL_MS;
    proto_pack_frame(report, &mail->frames);
}

void guardian_task_report(const struct guardian_tasks *guardian_tasks,
                          const struct guardian_task *guardian_task,
                          struct guardian_task_mail *mail, Wire__Report *report)
{
    post(guardian_task, mail, report);
    if (!guardian_task->order->call || !report->result || mail->frames.size >= MAIL_BYTES)
        guardian_task_send_mail(guardian_tasks, mail);
}

void guardian_task_report_unstarted(struct guardian_tasks *guardian_tasks,
                                    const struct guardian_task *guardian_task, const char *why)
{
    Wire__Result result = WIRE__RESULT__INIT;
    Wire__Report report = WIRE__REPORT__INIT;
    report.result = &result;
    report.killed = !why;
    if (why) {
        result.kind = WIRE__RESULT__KIND__RETURNED;
        result.trouble = proto_borrow(why);
    }
    post(guardian_task, &guardian_tasks->unstarted, &report);
}

void guardian_task_unlock(struct guardian_tasks *guardian_tasks)
{
    struct guardian_task_mail mail = guardian_tasks->unstarted;
    guardian_tasks->unstarted = (struct guardian_task_mail){0};
    pthread_mutex_unlock(&guardian_tasks->lock);
    guardian_task_send_mail(guardian_tasks, &mail);
}

bool guardian_task_wait_until(struct guardian_tasks *guardian_tasks, pthread_cond_t *condition,
                              uint64_t steady_ms)
{
    const struct timespec deadline = clock_deadline(steady_ms);
    return pthread_cond_clockwait(condition, &guardian_tasks->lock, CLOCK_MONOTONIC, &deadline) ==
           0;
}

bool guardian_task_start_thread(struct guardian_tasks *guardian_tasks, void *(*body)(void *))
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    const bool started = pthread_create(&thread, &attributes, body, guardian_tasks) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static void dismiss(struct guardian_tasks *guardian_tasks, uint64_t job)
{
    for (size_t left = guardian_tasks->function_processes.count; left > 0; left--) {
        struct function_process *function_process =
            deque_pop_front(&guardian_tasks->function_processes);
        deque_push_back(function_process->job == job ? &guardian_tasks->dismissed
                                                     : &guardian_tasks->function_processes,
                        function_process);
    }
    pthread_cond_signal(&guardian_tasks->work_for_reaper);
}

/* Takes the order. */
static void obey(struct guardian_tasks *guardian_tasks, Wire__Order *order)
{
    switch (order->kind) {
    case WIRE__ORDER__KIND__START:
        guardian_task_accept(guardian_tasks, order);
        return;
    case WIRE__ORDER__KIND__KILL:
    case WIRE__ORDER__KIND__WITHDRAW:
        guardian_task_doom(guardian_tasks, order);
        return;
    case WIRE__ORDER__KIND__DISMISS:
        dismiss(guardian_tasks, order->call->job);
        guardian_task_end_leftovers(guardian_tasks, order);
        return;
    case WIRE__ORDER__KIND__RENEW:
        guardian_task_lease_renew(guardian_tasks, order);
        break;
    case WIRE__ORDER__KIND__EXPIRE:
        guardian_task_lease_expire_all(guardian_tasks);
        break;
    case WIRE__ORDER__KIND__PAUSE:
        guardian_task_pause(guardian_tasks);
        break;
    case WIRE__ORDER__KIND__RESUME:
        guardian_tasks->paused = false;
        priority_lower_session();
        process_signal_descendants(SIGCONT);
        break;
    case WIRE__ORDER__KIND__DEFER:
        guardian_tasks->deferring = true;
        priority_start_session();
        priority_lower_session();
        break;
    default:
        guardian_tasks->spare_leftovers = true;
    }
    proto_free(order);
}

/* The message is a slot's number alone. The descriptor stays open until the slot's next comes. */
static void keep_lock(struct guardian_tasks *guardian_tasks, const char *message, int fd)
{
    uint32_t slot;
    memcpy(&slot, message, sizeof slot);
    int *kept = map_get(&guardian_tasks->shared_locks, slot + UINT64_C(1));
    if (kept)
        file_close(kept);
    else
        map_put(&guardian_tasks->shared_locks, slot + UINT64_C(1),
                kept = alloc_zeroed(1, sizeof *kept));
    *kept = fd;
}

static void *listen_for_orders(void *argument)
{
    struct guardian_tasks *guardian_tasks = argument;
    char *bytes = alloc_resize(NULL, GUARDIAN_MESSAGE_MAX_BYTES, 1);
    int lock;
    for (ssize_t size; (size = packet_receive(guardian_tasks->socket, bytes,
                                              GUARDIAN_MESSAGE_MAX_BYTES, &lock)) > 0;) {
        if (size == sizeof(uint32_t)) { /* shorter than any order */
            keep_lock(guardian_tasks, bytes, lock);
            continue;
        }
        for (const char *frame = bytes; frame < bytes + size;) {
            const size_t frame_size = proto_frame_size(frame);
            frame += PROTO_FRAME_HEADER_BYTES;
            Wire__Order *order = proto_unpack(&wire__order__descriptor, frame, frame_size);
            frame += frame_size;
            pthread_mutex_lock(&guardian_tasks->lock);
            obey(guardian_tasks, order);
            if (frame == bytes + size)
                guardian_task_admit(guardian_tasks);
            guardian_task_unlock(guardian_tasks);
        }
    }
    free(bytes);
    pthread_mutex_lock(&guardian_tasks->lock);
    guardian_tasks->ending = true;
    guardian_task_lease_kill_holders(guardian_tasks);
    pthread_cond_signal(&guardian_tasks->work_for_reaper);
    pthread_mutex_unlock(&guardian_tasks->lock);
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
    prctl(PR_SET_NAME,
          GUARDIAN_TASK_GUARDIAN_NAME); /* so that `pkill -9 muster` leaves it to clean up */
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

void guardian_task_main(int socket, const char *spool, bool shares_output)
{
    leave_the_node(shares_output);
    struct guardian_tasks guardian_tasks = {.socket = socket,
                                            .spool = spool,
                                            .lock = PTHREAD_MUTEX_INITIALIZER,
                                            .work_for_task_threads = PTHREAD_COND_INITIALIZER,
                                            .work_for_reaper = PTHREAD_COND_INITIALIZER,
                                            .progress = PTHREAD_COND_INITIALIZER};
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    guardian_tasks.max_descriptors = open_files.rlim_max;
    if (open_files.rlim_cur < open_files.rlim_max) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max});
        guardian_tasks.open_files = &open_files;
    }
    const bool listening = guardian_task_signal_start(&guardian_tasks) &&
                           guardian_task_start_thread(&guardian_tasks, listen_for_orders);
    if (listening)
        guardian_task_reap(&guardian_tasks);
    file_remove_tree(spool);
    _exit(!listening);
}
