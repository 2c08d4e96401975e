/* Holds back a start even though a slot is free: for --delay, --load and --memfree, or because
 * the machine is strained or has run out of processes, or a task would find its raised reservation
 * in use. worker.c asks it before each start. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

struct worker;
struct worker_job;

struct start_gate {
    bool probing;
    bool fresh; /* no task has started since the last probe */
    uint64_t next_probe_ms;
    uint32_t load;
    uint64_t free_bytes;
    bool is_strained;

    uint32_t ceiling; /* attempts that the machine has proved to bear; 0 for any number */
    uint64_t raise_ceiling_ms;
    uint64_t retry_ms;
    uint32_t refusals; /* in a row, with nothing running */
    bool warned;
};

/* Of one job. */
struct start_gate_job {
    uint64_t next_start_ms; /* --delay */
    bool told_why_waiting;
};

bool start_gate_is_open(struct worker *worker, struct worker_job *worker_job);
/* A task of the job has started. */
void start_gate_pass(struct worker *worker, struct worker_job *worker_job);
/* Answers EFFECT_PROBE. */
void start_gate_probed(struct worker *worker, uint32_t load, uint64_t free_bytes);
/* Answers EVENT_STRAIN. */
void start_gate_strain(struct start_gate *start_gate, bool is_strained);
/* The machine could not start a task. False when there is no hope that it will. */
bool start_gate_refused(struct worker *worker, const char *why);
/* An attempt has ended with a result, which ends any run of refusals. */
void start_gate_clear_refusals(struct start_gate *start_gate);
