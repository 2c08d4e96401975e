#include "host/guardian/guardian_process.h"

#include "base/file.h"
#include "host/clock.h"
#include "host/condition.h"
#include "host/guardian/function_process.h"
#include "host/guardian/guardian.h"
#include "host/guardian/lane_queue.h"
#include "host/guardian/task_attempt.h"
#include "host/guardian/task_lease.h"
#include "host/guardian/task_reap.h"
#include "host/guardian/task_signal.h"
#include "host/idle/priority.h"
#include "host/packet.h"
#include "host/sandbox/sandbox.h"
#include "wire/proto.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { THREAD_STACK_BYTES = 512 << 10, BATCH_BYTES = 2048, BATCH_MS = 4 };

void guardian_process_send_reports(const struct guardian_process *guardian,
                                   struct report_batch *reports)
{
    /* A failure means that the node is gone, which the listening thread learns as well. */
    if (reports->frames.size)
        send(guardian->socket, reports->frames.data, reports->frames.size, MSG_NOSIGNAL);
    buffer_free(&reports->frames);
}

static void add_report(const struct guardian_task *task, struct report_batch *reports,
                       Wire__Report *report)
{
    report->id = task->order->id;
    report->slot = task->order->slot;
    report->lane = task->lane;
    if (!reports->frames.size)
        reports->due_ms = clock_steady_ms() + BATCH_MS;
    proto_pack_frame(report, &reports->frames);
}

void guardian_process_report(const struct guardian_process *guardian,
                             const struct guardian_task *task, struct report_batch *reports,
                             Wire__Report *report)
{
    add_report(task, reports, report);
    if (!task->order->call || !report->result || report->stopped ||
        reports->frames.size >= BATCH_BYTES)
        guardian_process_send_reports(guardian, reports);
}

void guardian_process_report_unstarted(struct guardian_process *guardian,
                                       const struct guardian_task *task, const char *why)
{
    Wire__Result result = WIRE__RESULT__INIT;
    Wire__Report report = WIRE__REPORT__INIT;
    report.result = &result;
    report.killed = !why;
    if (why) {
        result.kind = WIRE__RESULT__KIND__RETURNED;
        result.trouble = proto_borrow(why);
    }
    add_report(task, &guardian->answers, &report);
}

void guardian_process_unlock(struct guardian_process *guardian)
{
    struct report_batch reports = guardian->answers;
    guardian->answers = (struct report_batch){0};
    pthread_mutex_unlock(&guardian->lock);
    guardian_process_send_reports(guardian, &reports);
}

bool guardian_process_wait_until(struct guardian_process *guardian, pthread_cond_t *condition,
                                 uint64_t steady_ms)
{
    const struct timespec deadline = clock_deadline(steady_ms);
    return condition_wait_until(condition, &guardian->lock, &deadline);
}

bool guardian_process_start_thread(struct guardian_process *guardian, void *(*body)(void *))
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    const bool started = pthread_create(&thread, &attributes, body, guardian) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static void dismiss(struct guardian_process *guardian, uint64_t job, uint64_t job_mark)
{
    for (size_t left = guardian->sandboxes.count; left > 0; left--) {
        struct sandbox *sandbox = deque_pop_front(&guardian->sandboxes);
        if (sandbox->job_mark == job_mark)
            sandbox_dismiss(sandbox);
        deque_push_back(sandbox->job_mark == job_mark ? &guardian->dismissed_sandboxes
                                                      : &guardian->sandboxes,
                        sandbox);
    }
    for (size_t left = guardian->function_processes.count; left > 0; left--) {
        struct function_process *function_process = deque_pop_front(&guardian->function_processes);
        deque_push_back(function_process->job == job ? &guardian->dismissed
                                                     : &guardian->function_processes,
                        function_process);
    }
    pthread_cond_signal(&guardian->work_for_reaper);
}

static void peek(struct guardian_process *guardian, const Wire__Peek *question)
{
    Wire__Peek *answer = proto_new(&wire__peek__descriptor);
    answer->id = question->id;
    answer->is_answer = true;
    answer->excerpts = alloc_zeroed(question->n_excerpts, sizeof(Wire__Excerpt *));
    for (size_t i = 0; i < question->n_excerpts; i++) {
        const struct guardian_task *task = map_get(&guardian->active, question->excerpts[i]->order);
        if (task && task->attempt)
            task_peek(task->attempt, question->excerpts[i],
                      question->max_bytes / question->n_excerpts, answer);
    }
    Wire__Report report = WIRE__REPORT__INIT;
    report.peek = answer;
    proto_pack_frame(&report, &guardian->answers.frames);
    proto_free(answer);
}

static void pass_signal(const struct guardian_process *guardian, const Wire__Order *order)
{
    const struct guardian_task *task = map_get(&guardian->active, order->id);
    if (!task || !task->attempt || order->signal >= NSIG)
        return;
    if (task->attempt->sandbox)
        sandbox_signal(task->attempt->sandbox, (uint8_t)order->signal);
    else
        kill(task->pid, (int)order->signal);
}

/* Takes the order. */
static void carry_out(struct guardian_process *guardian, Wire__Order *order)
{
    switch (order->kind) {
    case WIRE__ORDER__KIND__START:
        task_memory_note_order(guardian, order);
        lane_queue_add(guardian, order);
        return;
    case WIRE__ORDER__KIND__KILL:
    case WIRE__ORDER__KIND__WITHDRAW:
        lane_queue_kill(guardian, order);
        return;
    case WIRE__ORDER__KIND__DISMISS:
        dismiss(guardian, order->call->job, order->job_mark);
        task_reap_leftovers(guardian, order);
        return;
    case WIRE__ORDER__KIND__RENEW:
        task_lease_renew(guardian, order);
        break;
    case WIRE__ORDER__KIND__EXPIRE:
        task_lease_expire_all(guardian);
        break;
    case WIRE__ORDER__KIND__PAUSE:
        task_reap_pause(guardian);
        break;
    case WIRE__ORDER__KIND__RESUME:
        guardian->paused = false;
        priority_lower_session();
        process_signal_descendants(SIGCONT);
        break;
    case WIRE__ORDER__KIND__PEEK:
        peek(guardian, order->peek);
        break;
    case WIRE__ORDER__KIND__SIGNAL:
        pass_signal(guardian, order);
        break;
    case WIRE__ORDER__KIND__CONTINUE:
        guardian->stops--;
        break;
    case WIRE__ORDER__KIND__DEFER:
        guardian->deferring = true;
        priority_start_session();
        priority_lower_session();
        break;
    default:
        guardian->spare_leftovers = true;
    }
    proto_free(order);
}

/* The message is a slot's number alone. The descriptor stays open until the slot's next comes. */
static void keep_lock(struct guardian_process *guardian, const char *message, int fd)
{
    uint32_t slot;
    memcpy(&slot, message, sizeof slot);
    int *kept = map_get(&guardian->shared_locks, slot + UINT64_C(1));
    if (kept)
        file_close(kept);
    else
        map_put(&guardian->shared_locks, slot + UINT64_C(1), kept = alloc_zeroed(1, sizeof *kept));
    *kept = fd;
}

static void *listen_for_orders(void *argument)
{
    struct guardian_process *guardian = argument;
    char *bytes = alloc_resize(NULL, GUARDIAN_MESSAGE_MAX_BYTES, 1);
    int lock;
    for (ssize_t size;
         (size = packet_receive(guardian->socket, bytes, GUARDIAN_MESSAGE_MAX_BYTES, &lock)) > 0;) {
        if (size == sizeof(uint32_t)) { /* shorter than any order */
            keep_lock(guardian, bytes, lock);
            continue;
        }
        for (const char *frame = bytes; frame < bytes + size;) {
            const size_t frame_size = proto_frame_size(frame);
            frame += PROTO_FRAME_HEADER_BYTES;
            Wire__Order *order = proto_unpack(&wire__order__descriptor, frame, frame_size);
            frame += frame_size;
            pthread_mutex_lock(&guardian->lock);
            carry_out(guardian, order);
            if (frame == bytes + size)
                lane_queue_admit(guardian);
            guardian_process_unlock(guardian);
        }
    }
    free(bytes);
    pthread_mutex_lock(&guardian->lock);
    guardian->ending = true;
    task_lease_kill_holders(guardian);
    pthread_cond_signal(&guardian->work_for_reaper);
    pthread_mutex_unlock(&guardian->lock);
    return NULL;
}

/* Tasks inherit all of this. With no terminal, one that asks for a password fails at once,
 * where a background process would be stopped in silence. Returns the process group that tasks
 * must join to use the terminal, or 0. */
static pid_t detach_from_node(enum guardian_sharing sharing)
{
    const pid_t node_group = getpgrp();
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    setpgid(0, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, GUARDIAN_PROCESS_NAME); /* so that `pkill -9 muster` leaves it to clean up */
    const int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const bool keeps_terminal = terminal >= 0 && sharing >= GUARDIAN_SHARES_INPUT;
    if (terminal >= 0 && !keeps_terminal)
        ioctl(terminal, TIOCNOTTY);
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (int fd = sharing == GUARDIAN_SHARES_INPUT; fd <= (sharing ? STDIN_FILENO : STDERR_FILENO);
         fd++)
        dup2(nothing, fd);
    close(nothing);
    if (keeps_terminal && sharing == GUARDIAN_SHARES_TERMINAL) {
        fcntl(terminal, F_SETFL, 0);
        dup2(terminal, STDIN_FILENO);
    }
    if (terminal >= 0)
        close(terminal);
    return keeps_terminal ? node_group : 0;
}

void guardian_process_main(int socket, const char *spool, enum guardian_sharing sharing)
{
    const pid_t task_group = detach_from_node(sharing);
    struct guardian_process guardian = {.socket = socket,
                                        .spool = spool,
                                        .task_group = task_group,
                                        .lock = PTHREAD_MUTEX_INITIALIZER,
                                        .work_for_task_threads = PTHREAD_COND_INITIALIZER};
    condition_init(&guardian.work_for_reaper);
    condition_init(&guardian.progress);
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    guardian.max_descriptors = open_files.rlim_max;
    if (open_files.rlim_cur < open_files.rlim_max) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max});
        guardian.open_files = &open_files;
    }
    const bool listening =
        task_signal_start(&guardian) && guardian_process_start_thread(&guardian, listen_for_orders);
    if (listening)
        task_reap_main(&guardian);
    file_remove_tree(spool);
    _exit(!listening);
}
