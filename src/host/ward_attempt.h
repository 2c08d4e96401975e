/* What ward_run.c, which sees an attempt through, shares with ward_call.c, which lends it a
 * lasting process if it is a call. */
#pragma once

#include "host/callee.h"
#include "host/capture.h"
#include "host/spawn.h"
#include "host/supply.h"
#include "host/ward.h"

#include <poll.h>

struct stream {
    /* The guardian keeps the writing end open too, so that an exit wakes it once, not thrice. */
    int pipe[2];
    struct capture capture;
    uint64_t streamed_bytes;
};

struct attempt {
    struct wards *wards;
    const Wire__Order *order;
    struct ward *ward;
    struct ward_mail *mail;
    struct spawn spawn;
    struct callee *callee; /* of a call; it owns the pidfd and the pipes */
    struct supply supply;
    struct stream streams[2];
    uint64_t start_us;
    Wire__Result result;
    struct error trouble;
    bool killed;
    bool returned; /* the call has, and its process can take another */
};

/* Opens the pipes, and starts the process. On failure errno holds the cause. */
bool ward_run_spawn(struct attempt *attempt);

/* Hands the call to an idle process or a new one. On failure errno holds the cause. */
bool ward_call_place(struct attempt *attempt);
/* watched has just been polled, and begins with the pidfd and a call's socket. */
bool ward_call_has_ended(struct attempt *attempt, struct pollfd *watched);
/* Leaves the process for the next call. False if the call did not return, or is being killed. */
bool ward_call_park(struct attempt *attempt);
/* Sends the call to a brisk process together with the queued calls that follow it, and reports all
 * that have ended before the last to start. That one is then the attempt's. False if the process
 * has gone. */
bool ward_burst(struct attempt *attempt, struct callee *callee);
/* Once the process is reaped, and its status is the result's. */
void ward_call_bury(struct attempt *attempt);
