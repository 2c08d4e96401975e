/* A call that is sent alone costs two switches between processes, which is many times what a short
 * one takes. So queued calls ride along with it, and the process goes from one to the next. The
 * burst is cut off after a few milliseconds, and whichever call started last goes on as any attempt
 * does. So nothing waits behind a long call, and a crash or a kill has one victim. */
#include "host/clock.h"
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
    struct ward *wards[CALLEE_BURST_CALLS]; /* the attempt's own, and then the riders */
    size_t count;
    size_t started;
};

static bool may_ride(const struct callee *callee, const Wire__Order *order)
{
    return order->call && order->capture == WIRE__JOB__CAPTURE__GROUP && !order->n_input &&
           !order->draft_path[0] && !order->make_directory && callee_suits(callee, order->call) &&
           strcmp(order->directory, callee->directory) == 0 &&
           callee->packet.size + order->call->words.len < BURST_PACKET_BYTES;
}

/* It leaves the other lanes their shares. */
static void board(struct burst *burst, struct attempt *attempt, struct callee *callee)
{
    struct wards *wards = attempt->wards;
    pthread_mutex_lock(&wards->lock);
    size_t seats = MIN(wards->queued.count / attempt->order->lanes, CALLEE_BURST_CALLS - 1);
    for (; seats && !wards->paused && !wards->ending && !attempt->ward->kill; seats--) {
        struct ward *rider = deque_at(&wards->queued, 0);
        if (!may_ride(callee, rider->order))
            break;
        burst->wards[burst->count++] = deque_pop_front(&wards->queued);
        map_put(&wards->riders, rider->order->id, rider);
        callee_add(callee, rider->order, attempt->spawn.slot);
    }
    pthread_mutex_unlock(&wards->lock);
}

/* The attempt's ward takes the place of the last to start, which the others then precede. */
static void hand_over(struct burst *burst, struct attempt *attempt)
{
    struct ward *own = attempt->ward, *last = burst->wards[burst->started - 1];
    const struct ward first = *own;
    own->order = last->order;
    own->kill = last->kill;
    last->order = first.order;
    last->kill = first.kill;
    burst->wards[0] = last;
    if (own->kill && own->kill->kind == WIRE__ORDER__KIND__WITHDRAW) {
        proto_free(own->kill);
        own->kill = NULL;
    }
    map_take(&attempt->wards->active, first.order->id);
    map_put(&attempt->wards->active, own->order->id, own);
    attempt->order = attempt->spawn.order = own->order;
}

static void alight(struct burst *burst, struct attempt *attempt)
{
    struct wards *wards = attempt->wards;
    pthread_mutex_lock(&wards->lock);
    for (size_t i = burst->count; i-- > 1;) {
        struct ward *rider = map_take(&wards->riders, burst->wards[i]->order->id);
        if (i >= burst->started && rider->kill) {
            ward_report_unstarted(wards, rider, NULL);
            ward_free(rider);
        } else if (i >= burst->started) {
            deque_push_front(&wards->queued, rider);
        }
    }
    if (burst->started > 1)
        hand_over(burst, attempt);
    ward_admit(wards);
    ward_unlock(wards);
}

/* A function's stray write may have spoilt the tally, so every figure of it is bounded. */
static size_t read_piped(int pipe, int32_t wanted, uint8_t *bytes)
{
    int waiting = 0;
    if (wanted <= 0 || ioctl(pipe, FIONREAD, &waiting) != 0 || waiting == 0)
        return 0;
    const ssize_t got = read(pipe, bytes, (size_t)MIN(wanted, CALLEE_BURST_OUTPUT_BYTES));
    return (size_t)MAX(got, 0);
}

static void report_ended(const struct burst *burst, struct attempt *attempt,
                         const struct callee *callee)
{
    const struct callee_line *lines = callee->tally->lines;
    const size_t count = burst->started - 1;
    const uint64_t now_us = clock_steady_us();
    uint8_t bytes[2][CALLEE_BURST_OUTPUT_BYTES];
    size_t sizes[2], taken[2] = {0};
    for (size_t k = 0; k < 2; k++)
        sizes[k] = read_piped(callee->pipes[k], lines[count - 1].piped_bytes[k], bytes[k]);
    for (size_t i = 0; i < count; i++) {
        const struct callee_line line = lines[i];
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
        burst->wards[i]->lane = attempt->ward->lane;
        ward_report(attempt->wards, burst->wards[i], &attempt->keeper->mail, &report);
        ward_free(burst->wards[i]);
    }
}

bool ward_burst(struct attempt *attempt, struct callee *callee)
{
    struct burst burst = {.wards = {attempt->ward}, .count = 1, .started = 1};
    if (attempt->order->lanes && may_ride(callee, attempt->order))
        board(&burst, attempt, callee);
    if (burst.count == 1)
        return callee_send(callee, attempt->supply.pipe[0]);
    /* With no tally the process makes only the first call. */
    const int new_tally = callee->tally ? -1 : callee_open_tally(callee);
    if (callee->tally)
        callee->tally->started = 1;
    const bool sent = callee_send(callee, new_tally);
    if (new_tally >= 0)
        close(new_tally);
    if (sent && callee->tally) {
        poll(&(struct pollfd){callee->socket, POLLIN, 0}, 1, BURST_MS);
        const size_t started = atomic_exchange(&callee->tally->started, 0);
        burst.started = MAX(MIN(started, burst.count), 1);
    }
    alight(&burst, attempt);
    if (burst.started > 1)
        report_ended(&burst, attempt, callee);
    return sent;
}
