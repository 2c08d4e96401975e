/* The worker: it borrows tasks, and runs them in its slots as its limits allow. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "core/outbox.h"
#include "core/worker/owner.h"
#include "core/worker/thief.h"

enum { WORKER_RUNTIME_SAMPLES = 101 };

/* A job, as a worker knows it. */
struct worker_job {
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
    uint64_t runtimes_ms[WORKER_RUNTIME_SAMPLES]; /* the latest, for --timeout N% */
    uint64_t runtime_count;
    uint64_t timeout_ms; /* 0 for none */
    struct thief thief;
};

enum attempt_fate { ATTEMPT_RUNNING, ATTEMPT_TIMED_OUT, ATTEMPT_EVICTED, ATTEMPT_CANCELLED };

struct attempt {
    struct worker_job *worker_job; /* NULL in a free slot */
    Wire__Task *task;
    uint64_t start_ms;
    uint64_t paused_ms; /* for the owner */
    uint64_t gpus;
    enum attempt_fate fate;
    bool queued;
    bool awaits_lock; /* which no timeout counts */
    bool starts_late; /* it first waits for files or a lock, and the guardian knows nothing of it */
};

/* What holds back a start when a slot is free. */
struct start_gate {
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

struct worker {
    struct outbox *outbox;
    bool linked;
    bool welcomed;   /* on this link, so results may be sent */
    struct map kept; /* results that are not settled, by lease */
    bool gathering;
    struct buffer gathered; /* pointers to kept results, which will go in one message */
    size_t gathered_bytes;
    Wire__Hello *capacity;
    uint64_t busy_gpus;
    struct deque worker_jobs;
    struct attempt *slots;
    uint32_t slot_count; /* the most that there have been, with places for queued attempts */
    uint32_t running;    /* queued attempts included */
    uint32_t unseen;     /* attempts that start late, whatever the guardian then runs */
    struct start_gate start_gate;
    struct owner owner;
    struct brokerage brokerage;
};

void worker_set_capacity(struct worker *worker, const Wire__Hello *capacity);
/* False if the message is not for a worker. */
bool worker_receive(struct worker *worker, const Wire__Message *message);
void worker_prepared(struct worker *worker, uint64_t job, const char *trouble);
/* Does whatever has become possible. */
void worker_advance(struct worker *worker);
void worker_free(struct worker *worker);
/* The latest of that number. */
struct worker_job *worker_find_worker_job(const struct worker *worker, uint64_t job);
Wire__Claim worker_claim(const struct worker_job *worker_job, const Wire__Task *task);
bool worker_is_at_limit(const struct worker *worker, const struct worker_job *worker_job);
/* Sends the result for the task, which it frees. */
void worker_repay(struct worker *worker, const struct worker_job *worker_job, Wire__Task *task,
                  Wire__Result *result);
void worker_give_back(struct worker *worker, const struct worker_job *worker_job, Wire__Task *task);

/* coordinator_link.c: the link to the coordinator, and results that must outlast it. */
void coordinator_link_changed(struct worker *worker, bool linked);
void coordinator_link_announce(struct worker *worker, bool update);
void coordinator_link_welcome(struct worker *worker, const Wire__Welcome *welcome);
/* Before each event. Results are held back for as long as more events follow at once. */
void coordinator_link_gather(struct worker *worker, bool more);
void coordinator_link_send_result(struct worker *worker, Wire__Result *result);
void coordinator_link_restore(struct worker *worker, const Wire__Result *result);
void coordinator_link_settle(struct worker *worker, uint64_t lease);
void coordinator_link_resend(struct worker *worker, uint64_t lease);

/* attempt.c: the life of one slot. */
bool attempt_fits(const struct worker *worker, const Wire__Job *spec);
void attempt_start(struct worker *worker, struct worker_job *worker_job, bool queued);
void attempt_withdraw(struct worker *worker, const struct attempt *attempt);
void attempt_kill(struct worker *worker, struct attempt *attempt, enum attempt_fate fate);
void attempt_seated(struct worker *worker, uint32_t slot);
void attempt_chunk(struct worker *worker, const struct attempt_output *output);
void attempt_exited(struct worker *worker, const struct attempt_exit *exited);
void attempt_enforce_timeouts(struct worker *worker);
void attempt_forgive_pause(struct worker *worker, uint64_t paused_ms);

/* start_gate.c: --delay, --load, --memfree, and a machine out of processes. */
bool start_gate_is_open(struct worker *worker, struct worker_job *worker_job);
void start_gate_pass(struct worker *worker, struct worker_job *worker_job);
void start_gate_probed(struct worker *worker, uint32_t load, uint64_t free_bytes);
void start_gate_watch_memory(struct worker *worker);
/* The machine could not start a task. False when there is no hope that it will. */
bool start_gate_refused(struct worker *worker, const char *why);
