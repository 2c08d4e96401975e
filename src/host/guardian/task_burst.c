/* Sends short function calls in batches. A call that is sent alone costs two switches between
 * processes, which is many times what a short one takes. So queued calls go in the same packet,
 * and the process goes from one to the next. The burst is cut off after a few milliseconds, and
 * whichever call started last goes on as any attempt does. So nothing waits behind a long call,
 * and a crash or a kill affects only one. */
#include "host/clock.h"
#include "host/guardian/lane_queue.h"
#include "host/guardian/task_attempt.h"
#include "wire/proto.h"

#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum { BURST_MS = 4, BURST_PACKET_BYTES = 32768 };

struct burst {
    struct guardian_task *tasks[FUNCTION_PROCESS_BURST_CALLS]; /* the attempt's own, and
                                                                           then the batched calls */
    size_t count;
    size_t started;
};

static bool may_batch(const struct function_process *function_process, const Wire__Order *order)
{
    return order->call && order->capture == WIRE__JOB__CAPTURE__GROUP && !order->n_input &&
           !order->draft_path[0] && !order->make_directory &&
           function_process_suits(function_process, order->call) &&
           strcmp(order->directory, function_process->directory) == 0 &&
           function_process->packet.size + order->call->words.len < BURST_PACKET_BYTES;
}

/* It takes only this lane's share of the queue. */
static void add_queued_calls(struct burst *burst, struct task_attempt *attempt,
                             struct function_process *function_process)
{
    struct guardian_process *guardian = attempt->guardian;
    pthread_mutex_lock(&guardian->lock);
    size_t room =
        MIN(guardian->queued.count / attempt->order->lanes, FUNCTION_PROCESS_BURST_CALLS - 1);
    for (; room && !guardian->paused && !guardian->ending && !attempt->task->kill; room--) {
        struct guardian_task *batched_call = deque_at(&guardian->queued, 0);
        if (!may_batch(function_process, batched_call->order))
            break;
        burst->tasks[burst->count++] = deque_pop_front(&guardian->queued);
        map_put(&guardian->batched_calls, batched_call->order->id, batched_call);
        function_process_add(function_process, batched_call->order, attempt->spawn.slot);
    }
    pthread_mutex_unlock(&guardian->lock);
}

/* The attempt swaps orders with the last call to start, since only that one may still be
 * running. */
static void hand_over(struct burst *burst, struct task_attempt *attempt)
{
    struct guardian_task *own = attempt->task, *last = burst->tasks[burst->started - 1];
    const struct guardian_task first = *own;
    own->order = last->order;
    own->kill = last->kill;
    last->order = first.order;
    last->kill = first.kill;
    burst->tasks[0] = last;
    if (own->kill && own->kill->kind == WIRE__ORDER__KIND__WITHDRAW) {
        proto_free(own->kill);
        own->kill = NULL;
    }
    map_take(&attempt->guardian->active, first.order->id);
    map_put(&attempt->guardian->active, own->order->id, own);
    attempt->order = attempt->spawn.order = own->order;
}

static void requeue_unstarted(struct burst *burst, struct task_attempt *attempt)
{
    struct guardian_process *guardian = attempt->guardian;
    pthread_mutex_lock(&guardian->lock);
    for (size_t i = burst->count; i-- > 1;) {
        struct guardian_task *batched_call =
            map_take(&guardian->batched_calls, burst->tasks[i]->order->id);
        if (i >= burst->started && batched_call->kill) {
            guardian_process_report_unstarted(guardian, batched_call, NULL);
            guardian_task_free(batched_call);
        } else if (i >= burst->started) {
            deque_push_front(&guardian->queued, batched_call);
        }
    }
    if (burst->started > 1)
        hand_over(burst, attempt);
    lane_queue_admit(guardian);
    guardian_process_unlock(guardian);
}

/* A function's stray write may have spoilt the burst status, so every figure of it is bounded. */
static size_t read_piped(int pipe, int32_t wanted, uint8_t *bytes)
{
    int waiting = 0;
    if (wanted <= 0 || ioctl(pipe, FIONREAD, &waiting) != 0 || waiting == 0)
        return 0;
    const ssize_t got = read(pipe, bytes, (size_t)MIN(wanted, FUNCTION_PROCESS_BURST_OUTPUT_BYTES));
    return (size_t)MAX(got, 0);
}

static void report_ended(const struct burst *burst, struct task_attempt *attempt,
                         const struct function_process *function_process)
{
    const struct function_process_line *lines = function_process->burst_status->lines;
    const size_t count = burst->started - 1;
    const uint64_t now_us = clock_steady_us();
    uint8_t bytes[2][FUNCTION_PROCESS_BURST_OUTPUT_BYTES];
    size_t sizes[2], taken[2] = {0};
    for (size_t k = 0; k < 2; k++)
        sizes[k] =
            read_piped(function_process->pipes[k], lines[count - 1].piped_bytes[k], bytes[k]);
    for (size_t i = 0; i < count; i++) {
        const struct function_process_line line = lines[i];
        Wire__Output outputs[2] = {WIRE__OUTPUT__INIT, WIRE__OUTPUT__INIT};
        for (size_t k = 0; k < 2; k++) {
            const size_t end = MAX(MIN((size_t)line.piped_bytes[k], sizes[k]), taken[k]);
            outputs[k].size = end - taken[k];
            outputs[k].data = (ProtobufCBinaryData){end - taken[k], bytes[k] + taken[k]};
            taken[k] = end;
        }
        Wire__Result result = attempt->result;
        result.exit_code = (int32_t)(line.reply.status & 255);
        result.runtime_us = MIN(line.reply.runtime_us, now_us - attempt->start_us);
        result.out = outputs[0].size ? &outputs[0] : NULL;
        result.err = outputs[1].size ? &outputs[1] : NULL;
        attempt->start_us += result.runtime_us;
        attempt->result.start_unix_us += result.runtime_us;
        Wire__Report report = WIRE__REPORT__INIT;
        report.result = &result;
        burst->tasks[i]->lane = attempt->task->lane;
        guardian_process_report(attempt->guardian, burst->tasks[i], &attempt->task_thread->reports,
                                &report);
        guardian_task_free(burst->tasks[i]);
    }
}

bool task_burst_send(struct task_attempt *attempt, struct function_process *function_process)
{
    struct burst burst = {.tasks = {attempt->task}, .count = 1, .started = 1};
    if (attempt->order->lanes && may_batch(function_process, attempt->order))
        add_queued_calls(&burst, attempt, function_process);
    if (burst.count == 1)
        return function_process_send(function_process, attempt->stdin_feeder.pipe[0]);
    /* With no burst status the process makes only the first call. */
    const int new_burst_status =
        function_process->burst_status ? -1 : function_process_open_burst_status(function_process);
    if (function_process->burst_status)
        function_process->burst_status->started = 1;
    const bool sent = function_process_send(function_process, new_burst_status);
    if (new_burst_status >= 0)
        close(new_burst_status);
    if (sent && function_process->burst_status) {
        poll(&(struct pollfd){function_process->socket, POLLIN, 0}, 1, BURST_MS);
        const size_t started = atomic_exchange(&function_process->burst_status->started, 0);
        burst.started = MAX(MIN(started, burst.count), 1);
    }
    requeue_unstarted(&burst, attempt);
    if (burst.started > 1)
        report_ended(&burst, attempt, function_process);
    return sent;
}
