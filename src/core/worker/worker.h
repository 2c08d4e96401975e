/* The worker: it borrows tasks, and runs them in its slots as its limits allow. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "core/outbox.h"
#include "core/worker/owner.h"
#include "core/worker/thief.h"

enum { WORK_RUNTIME_SAMPLES = 101 };

/* A job, as a worker knows it. */
struct guest {
    uint64_t job;
    uint64_t digest;
    Wire__Job *spec;
    uint64_t total;
    bool replaced;  /* another job has its number now */
    bool preparing; /* or prepared: the driver knows the number as this one's */
    bool prepared;
    char *trouble; /* why it could not be prepared */
    bool recalled;
    bool forgotten; /* it goes when its last attempt ends */
    uint32_t attempts;
    struct deque queue;     /* borrowed tasks that have not started */
    uint64_t next_start_ms; /* --delay */
    bool told_why_waiting;
    uint64_t runtimes_ms[WORK_RUNTIME_SAMPLES]; /* the latest, for --timeout N% */
    uint64_t runtime_count;
    uint64_t timeout_ms; /* 0 for none */
    struct thief thief;
};

enum attempt_fate { ATTEMPT_RUNNING, ATTEMPT_TIMED_OUT, ATTEMPT_EVICTED, ATTEMPT_CANCELLED };

struct attempt {
    struct guest *guest; /* NULL in a free slot */
    Wire__Task *task;
    uint64_t start_ms;
    uint64_t paused_ms; /* for the owner */
    uint64_t gpus;
    enum attempt_fate fate;
    bool queued;
    bool awaits_lock; /* which no timeout counts */
};

/* What holds back a start when a slot is free. */
struct gate {
    bool probing;
    bool fresh; /* no task has started since the last probe */
    uint64_t next_probe_ms;
    uint32_t load;
    uint64_t free_bytes;

    uint32_t ceiling; /* attempts that the machine has proved to bear; 0 for any number */
    uint64_t raise_ceiling_ms;
    uint64_t retry_ms;
    uint32_t refusals; /* in a row, with nothing running */
    bool warned;
};

struct work {
    struct outbox *outbox;
    bool linked;
    bool welcomed;   /* on this link, so results may be sent */
    struct map kept; /* results that are not settled, by lease */
    bool gathering;
    struct buffer gathered; /* pointers to kept results, which will go in one message */
    size_t gathered_bytes;
    Wire__Hello *capacity;
    uint64_t busy_gpus;
    struct deque guests;
    struct attempt *slots;
    uint32_t slot_count; /* the most that there have been, with places for queued attempts */
    uint32_t running;    /* queued attempts included */
    struct gate gate;
    struct owner owner;
    struct brokerage brokerage;
};

void work_set_capacity(struct work *work, const Wire__Hello *capacity);
/* False if the message is not for a worker. */
bool work_receive(struct work *work, const Wire__Message *message);
void work_prepared(struct work *work, uint64_t job, const char *trouble);
/* Does whatever has become possible. */
void work_advance(struct work *work);
void work_free(struct work *work);
/* The latest of that number. */
struct guest *work_find_guest(const struct work *work, uint64_t job);
Wire__Claim work_claim(const struct guest *guest, const Wire__Task *task);
bool work_is_at_limit(const struct work *work, const struct guest *guest);
/* Sends the result for the task, which it frees. */
void work_repay(struct work *work, const struct guest *guest, Wire__Task *task,
                Wire__Result *result);
void work_give_back(struct work *work, const struct guest *guest, Wire__Task *task);

/* coordinator_link.c: the link to the coordinator, and results that must outlast it. */
void tie_changed(struct work *work, bool linked);
void tie_announce(struct work *work, bool update);
void tie_welcome(struct work *work, const Wire__Welcome *welcome);
/* Before each event. Results are held back for as long as more events follow at once. */
void tie_gather(struct work *work, bool more);
void tie_send_result(struct work *work, Wire__Result *result);
void tie_restore(struct work *work, const Wire__Result *result);
void tie_settle(struct work *work, uint64_t lease);
void tie_resend(struct work *work, uint64_t lease);

/* attempt.c: the life of one slot. */
bool attempt_fits(const struct work *work, const Wire__Job *spec);
void attempt_start(struct work *work, struct guest *guest, bool queued);
void attempt_withdraw(struct work *work, const struct attempt *attempt);
void attempt_kill(struct work *work, struct attempt *attempt, enum attempt_fate fate);
void attempt_seated(struct work *work, uint32_t slot);
void attempt_chunk(struct work *work, const struct event *event);
void attempt_exited(struct work *work, const struct event *event);
void attempt_enforce_timeouts(struct work *work);
void attempt_forgive_pause(struct work *work, uint64_t paused_ms);

/* start_gate.c: --delay, --load, --memfree, and a machine out of processes. */
bool gate_is_open(struct work *work, struct guest *guest);
void gate_pass(struct work *work, struct guest *guest);
void gate_probed(struct work *work, uint32_t load, uint64_t free_bytes);
void gate_watch_memory(struct work *work);
/* The machine could not start a task. False when there is no hope that it will. */
bool gate_refused(struct work *work, const char *why);
