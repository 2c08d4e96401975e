/* Sends short function calls in batches. A call that is sent alone costs two switches between
 * processes, which is many times what a short one takes. So a range, or a series of queued calls,
 * goes in one packet, and the process goes from each call to the next. The burst ends at a failure,
 * or is cut off after a few milliseconds, and
 * whichever call started last goes on as any attempt does. So nothing waits behind a long call,
 * and a crash or a kill affects only one. */
#include "host/clock.h"
#include "host/guardian/lane_queue.h"
#include "host/guardian/task_attempt.h"
#include "wire/proto.h"

#include <assert.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum { BURST_MS = 4, RANGE_BURST_MS = 16, BURST_ORDERS = 128, BURST_PACKET_BYTES = 32768 };

struct burst {
    struct guardian_task *tasks[BURST_ORDERS]; /* the attempt's own, and then the batched ones */
    size_t count;
    uint32_t calls;
    size_t started;       /* of the tasks */
    uint32_t ended_calls; /* all but the last that started */
};

static bool may_batch(const struct function_process *function_process, const Wire__Order *order)
{
    return order->call && order->tasks == order->call->count &&
           order->capture == WIRE__JOB__CAPTURE__GROUP && !order->n_input &&
           !order->draft_path[0] && !order->make_directory && !order->private_directory[0] &&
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
    size_t room = MIN(guardian->queued.count / attempt->order->lanes, BURST_ORDERS - 1);
    for (;
         room && !guardian->paused && !guardian->stops && !guardian->ending && !attempt->task->kill;
         room--) {
        struct guardian_task *batched_call = deque_at(&guardian->queued, 0);
        if (!may_batch(function_process, batched_call->order) ||
            burst->calls + batched_call->order->tasks > 2 * BURST_ORDERS)
            break;
        burst->calls += batched_call->order->tasks;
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

static void report_whole(struct task_attempt *attempt, struct guardian_task *task)
{
    Wire__Result result = attempt->result;
    range_writer_fill(&attempt->done, &result);
    result.start_unix_us -= result.runtime_us;
    Wire__Report report = WIRE__REPORT__INIT;
    report.result = &result;
    task->lane = attempt->task->lane;
    guardian_process_report(attempt->guardian, task, &attempt->task_thread->reports, &report);
    range_writer_free(&attempt->done);
    guardian_task_free(task);
}

/* Reports the orders that have ended, and leaves the ended calls of the last in attempt->done. */
static void collect_ended(const struct burst *burst, struct task_attempt *attempt,
                          const struct function_process *function_process)
{
    const struct function_process_line *lines = function_process->burst_status->lines;
    const uint64_t now_us = clock_steady_us();
    uint8_t bytes[2][FUNCTION_PROCESS_BURST_OUTPUT_BYTES];
    size_t sizes[2], taken[2] = {0};
    for (size_t k = 0; k < 2; k++)
        sizes[k] = read_piped(function_process->pipes[k],
                              lines[burst->ended_calls - 1].piped_bytes[k], bytes[k]);
    for (size_t i = 0, task = 0; i < burst->ended_calls; i++) {
        const struct function_process_line line = lines[i];
        ProtobufCBinaryData outputs[2];
        for (size_t k = 0; k < 2; k++) {
            const size_t end = MAX(MIN((size_t)line.piped_bytes[k], sizes[k]), taken[k]);
            outputs[k] = (ProtobufCBinaryData){end - taken[k], bytes[k] + taken[k]};
            taken[k] = end;
        }
        const uint64_t runtime_us = MIN(line.runtime_us, now_us - attempt->start_us);
        range_write(&attempt->done, runtime_us, outputs);
        attempt->start_us += runtime_us;
        attempt->result.start_unix_us += runtime_us;
        if (task + 1 < burst->started && attempt->done.count == burst->tasks[task]->order->tasks)
            report_whole(attempt, burst->tasks[task++]);
    }
}

/* Waits for the burst to end, or cuts it off. */
static void await_burst(struct burst *burst, const struct function_process *function_process)
{
    poll(&(struct pollfd){function_process->socket, POLLIN, 0}, 1,
         burst->calls > burst->count ? RANGE_BURST_MS : BURST_MS);
    const uint32_t started = atomic_exchange(&function_process->burst_status->started, 0);
    burst->ended_calls = MAX(MIN(started, burst->calls), 1) - 1;
    for (uint32_t calls = burst->tasks[0]->order->call->count; calls <= burst->ended_calls;) {
        assert(burst->started < burst->count && burst->tasks[burst->started]);
        calls += burst->tasks[burst->started++]->order->call->count;
    }
}

bool task_burst_send(struct task_attempt *attempt, struct function_process *function_process)
{
    struct burst burst = {
        .tasks = {attempt->task}, .count = 1, .calls = attempt->order->call->count, .started = 1};
    if (function_process->short_calls && attempt->order->lanes &&
        may_batch(function_process, attempt->order))
        add_queued_calls(&burst, attempt, function_process);
    if (burst.calls == 1)
        return function_process_send(function_process, attempt->stdin_feeder.pipe[0]);
    /* With no burst status the process makes only the first call. */
    const int new_burst_status =
        function_process->burst_status ? -1 : function_process_open_burst_status(function_process);
    if (function_process->burst_status)
        function_process->burst_status->started = 1;
    const bool sent = function_process_send(function_process, new_burst_status);
    if (new_burst_status >= 0)
        close(new_burst_status);
    if (sent && function_process->burst_status)
        await_burst(&burst, function_process);
    requeue_unstarted(&burst, attempt);
    if (burst.ended_calls)
        collect_ended(&burst, attempt, function_process);
    attempt->unstarted = attempt->order->tasks - attempt->done.count - 1;
    return sent;
}
