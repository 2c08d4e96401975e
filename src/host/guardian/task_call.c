#include "host/clock.h"
#include "host/guardian/task_attempt.h"
#include "wire/result.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

/* Past this many, a new lasting process displaces the one that has been idle longest. */
enum { MAX_IDLE_CALLEES = 64 };
/* Beside a longer call, the 20 microseconds of sending it alone hardly count. */
enum { BRISK_US = 500 };

static bool place_call(struct attempt *attempt, struct callee *callee)
{
    callee_add(callee, attempt->order, attempt->spawn.slot);
    return callee->brisk ? ward_burst(attempt, callee)
                         : callee_send(callee, attempt->supply.pipe[0]);
}

/* One that died between calls is no task's failure. */
static bool call_idle_process(struct attempt *attempt)
{
    struct wards *wards = attempt->wards;
    for (struct callee *spent = NULL;;) {
        pthread_mutex_lock(&wards->lock);
        struct callee *callee = callee_find(&wards->callees, attempt->order->call);
        if (!spent && !callee && wards->callees.count > MAX_IDLE_CALLEES)
            spent = deque_pop_front(&wards->callees);
        if (spent) {
            deque_push_back(&wards->dismissed, spent);
            pthread_cond_signal(&wards->work_for_reaper);
        }
        pthread_mutex_unlock(&wards->lock);
        if (!callee)
            return false;
        if (place_call(attempt, callee)) {
            attempt->callee = callee;
            attempt->spawn.pid = callee->pid;
            for (size_t i = 0; i < 2; i++)
                attempt->streams[i].pipe = callee->pipes[i];
            return true;
        }
        spent = callee;
    }
}

static bool call_new_process(struct attempt *attempt)
{
    int *far_socket = &attempt->spawn.descriptors[3];
    struct callee *callee = callee_new(attempt->order, far_socket);
    if (!callee)
        return fail_errno(&attempt->trouble, "cannot make a socket");
    const bool started = place_call(attempt, callee)
                             ? ward_run_spawn(attempt)
                             : fail_errno(&attempt->trouble, "cannot pass the arguments");
    const int cause = errno;
    close(*far_socket);
    if (!started) {
        callee_free(callee);
        errno = cause;
        return false;
    }
    attempt->keeper->has_called = true;
    attempt->callee = callee;
    callee->pid = attempt->spawn.pid;
    for (size_t i = 0; i < 2; i++)
        callee->pipes[i] = attempt->streams[i].pipe;
    return true;
}

bool ward_call_place(struct attempt *attempt)
{
    return call_idle_process(attempt) || call_new_process(attempt);
}

bool ward_call_listen(struct attempt *attempt)
{
    struct callee_reply reply = {0};
    const enum callee_news news = callee_listen(attempt->callee, &reply);
    attempt->returned = news == CALLEE_RETURNED;
    if (attempt->returned) {
        attempt->result.exit_code = (int32_t)reply.status;
        /* Neither the program's start nor a wait to be woken is the task's time. */
        const uint64_t now_us = clock_steady_us();
        attempt->start_us = now_us - MIN(reply.runtime_us, now_us - attempt->start_us);
    }
    return news != CALLEE_HUNG_UP;
}

bool ward_call_park(struct attempt *attempt)
{
    struct wards *wards = attempt->wards;
    if (!attempt->returned || attempt->result.kind != WIRE__RESULT__KIND__RAN)
        return false;
    attempt->callee->brisk = clock_steady_us() - attempt->start_us < BRISK_US &&
                             attempt->streams[0].capture.size + attempt->streams[1].capture.size <
                                 CALLEE_BURST_OUTPUT_BYTES;
    pthread_mutex_lock(&wards->lock);
    const bool whole = !wards->ending && !attempt->ward->next_step_ms;
    if (whole) {
        attempt->ward->pid = 0;
        deque_push_back(&wards->callees, attempt->callee);
    }
    pthread_mutex_unlock(&wards->lock);
    return whole;
}

void ward_call_bury(struct attempt *attempt)
{
    const struct callee *callee = attempt->callee;
    if (callee && !callee->greeted && !attempt->killed && !attempt->trouble.text[0]) {
        error_format(&attempt->trouble, "%s ended before it called muster_offer()",
                     callee->program);
        if (!result_failed(&attempt->result))
            attempt->result.exit_code = RESULT_NOT_RUN;
    }
    callee_free(attempt->callee);
}
