/* A user has one job, and submits it from a computer of their own through the real
 * protocol/job_sender.h. workload.c and the tests make users. Each also holds the truth about its
 * tasks, against which the audit checks the pool. A user whose command has failed runs it again.
 * */
#pragma once

#include "protocol/job_sender.h"
#include "sim/cluster/computer.h"

enum sim_task_behaviour {
    SIM_TASK_SUCCEEDS,
    SIM_TASK_FAILS,
    SIM_TASK_FAILS_ONCE,
    SIM_TASK_KILLS_WORKER, /* on the hub it merely fails */
};

enum user_file { USER_BASE_FILE = 1, USER_INPUT_FILE, USER_RETURNED_FILE };

enum { SIM_TASK_MAX_AFTER = 3, USER_MAX_UNANSWERED = 2 };

struct sim_needs {
    uint64_t cpus; /* in thousandths */
    uint64_t memory;
    uint64_t gpus;
};

enum sim_task_reading { SIM_TASK_READS_NOTHING, SIM_TASK_READS_VALUE, SIM_TASK_READS_FILE };

/* See user_flow.h. */
struct sim_task_flow {
    bool exists;
    uint8_t recipe;
    Wire__Flow__Reuse terms;
    enum sim_task_reading reads[SIM_TASK_MAX_AFTER]; /* of each predecessor */
};

/* A task, as it truly is. */
struct sim_task {
    uint64_t id;
    enum sim_task_behaviour behaviour;
    uint64_t runtime_ms;
    uint64_t used_memory;
    bool prints_much; /* so its result waits for a blob, and others overtake it */

    /* Of a task in a graph. */
    uint64_t after[SIM_TASK_MAX_AFTER];
    uint32_t after_count;
    uint32_t kind;  /* the index of its own needs */
    uint32_t tries; /* 0 for the job's */
    struct sim_task_flow flow;

    /* The audit's notes. */
    uint64_t first_lent_step;
    const struct run *last_run;
    const struct run *done_run;
    uint64_t raised_memory; /* the most that the hub has reserved for it in place of its own */
    bool succeeded;         /* in some run */
    uint32_t failed_runs;
    uint32_t excuses;     /* each lets it start once more: a failure, an eviction, a lost file */
    uint32_t spent_tries; /* by the failures that the ledger has, of hosts that seem sound */
    uint32_t recorded_failures; /* as the hub last wrote that count */
    bool stored;                /* the ledger has it, with that input */
    uint64_t input;
    uint64_t value; /* of its result in the ledger, if its job keeps results */
    enum ledger_task_state state;
    bool is_blocked; /* if it has failed */
    struct audit_task_steering steering;
};

struct user {
    struct computer computer;
    Wire__Job spec;
    uint32_t owner; /* below AUDIT_OWNERS; it stands for the name in the spec */
    Wire__Syntax syntax;
    Wire__Halt halt;
    Wire__Amount gpus, cpus, memory;
    Wire__Amount *needs[3];
    struct sim_needs own_needs[USER_KINDS]; /* of a graph's tasks; a 0 stands for the job's */
    uint32_t own_kinds;                     /* the last index that is used */
    uint32_t range_size;                    /* the most tasks that it offers as one, or 0 */
    struct sim_task *sim_tasks;
    uint64_t sim_task_count;
    uint64_t offer_size;
    uint64_t offers_ahead; /* that it makes without waiting for an answer */
    bool seals_apart;      /* its list ends only after the last tasks have been sent */
    bool sends_files;      /* one for each task */
    bool gets_files;       /* each task returns one */
    Wire__File *basefile;
    uint32_t liars; /* the first so many workers give its tasks wrong answers */
    bool liars_collude;
    struct comparison *comparison;      /* that the hub waits for */
    const struct user *predecessors[2]; /* a job that must end first, and one that must succeed */

    /* A job in stages is a user for each. The first has the link, and sends the lists of all. */
    Wire__Stage stage;
    uint32_t neighbours[2];      /* its child stage, and the stage that it comes after */
    uint64_t cut_job, cut_after; /* of the latest EFFECT_CUT */
    struct user *head;           /* the first stage; for a plain job, itself */
    struct user *next;
    struct user *previous;

    uint64_t job; /* this and the next two are what the hub has acknowledged */
    uint64_t last_stored;
    bool sealed;
    bool done_offering;
    /* Of the first stage: the command that sends the lists, one stage after another. */
    struct job_sender job_sender;
    struct user *offered_stage;
    uint64_t last_offered;
    uint64_t unanswered[USER_MAX_UNANSWERED]; /* of an open job: the ids that answers must give */
    size_t unanswered_count;
    bool offered_seal;
    uint8_t edition;                  /* of the tasks' arguments */
    bool failed;                      /* the command must be run again */
    bool orphaned;                    /* a restore has undone its job, and it does not know */
    uint64_t seen_start, seen_writes; /* core/timeline.h */

    struct audit_job record;
};

/* Its tasks all succeed, until the caller changes them or the spec. */
struct user *user_add(struct sim *sim, uint64_t sim_task_count, uint64_t runtime_ms);
/* An admin's priority counts for the whole pool. */
void user_set_owner(struct user *user, uint32_t owner, bool is_admin);
/* Makes the later user the next stage of the earlier one's job. With feed EACH, both must have as
 * many tasks; with ITEMS or LINES, it starts when the earlier one is complete. */
void user_chain(struct user *earlier, struct user *later, Wire__Stage__Feed feed);
/* Stands in for the driver that cuts a stage's tasks from the output before it. */
void user_cut_tasks(struct sim *sim, const struct cut_request *request);
/* An action. */
void user_submit(void *subject);
/* Once, and only if there is a link. node is NULL for an action on the user's job. */
void user_steer(struct user *user, Wire__Steer__Action verb, const struct computer *node);
/* The same, for an order that is filled in but for its job. */
void user_order(struct user *head, Wire__Steer *steer);
struct user *user_of_spec(const struct sim *sim, const Wire__Job *spec);
/* Stands for the arguments and the input of a task. */
uint64_t user_input_of(const Wire__Task *task);

void user_release(struct user *user);
void user_linked(struct user *user);
void user_receive(struct user *user, const Wire__Message *message);
