/* The tasks of a workflow and the order among them. A task is ready when it waits for nothing more.
 * It can wait for another in two ways: until that one has been offered to the coordinator, which
 * then keeps the order, or until that one is done and its outputs are in place. Tasks and edges may
 * be added at any time. It does no I/O. */
#pragma once

#include "base/arena.h"
#include "base/deque.h"
#include "store/store.h"
#include "wire/args.h"
#include "workflow/listing.h"

enum task_state { TASK_WAITING, TASK_OFFERED, TASK_DONE, TASK_FAILED };
enum task_wait { TASK_UNTIL_OFFERED, TASK_UNTIL_DONE };

/* Why a task runs, as far as that is known without its inputs. */
enum task_cause {
    TASK_IF_CHANGED, /* its outputs are as it left them, so its fingerprint decides */
    TASK_ALWAYS,     /* it has no outputs */
    TASK_FORCED,
    TASK_OUTPUT_MISSING,
    TASK_OUTPUT_UNKNOWN,
    TASK_COMMAND_CHANGED,
};

struct task_input {
    const char *name;
    const struct workflow_file *output; /* the declared one that it is, or lies below; or NULL */
    struct listing listing;             /* without such an output */
};

struct task {
    struct workflow_stage *stage;
    uint64_t seq; /* within its stage; 0 for the task that stands for the stage's end */
    uint64_t id;  /* in the job, once it has been offered */
    struct args args;
    const char *command;
    uint8_t command_hash[STORE_HASH_BYTES];
    struct task_input *inputs;
    struct workflow_file **outputs;
    uint32_t input_count, output_count;
    const struct task *parent; /* under each */
    const Wire__File *block;   /* under pipe: its standard input */
    const Wire__File *printed; /* its standard output, if a stage reads that and it has any */
    enum task_cause cause;
    const char *cause_name; /* the output that the cause is about */
    bool is_current;        /* it is done without having run */
    bool has_failed_itself; /* and not because of a predecessor */

    /* The graph's own. */
    enum task_state state;
    uint32_t waits;
    struct task_edge *predecessors, *successors, *last_successor;
    enum { TASK_UNSEEN, TASK_ON_PATH, TASK_SEEN } search;
};

/* A zeroed graph is empty. */
struct task_graph {
    struct arena arena; /* for whatever lasts as long as the tasks */
    struct deque tasks;
    struct deque ready;
};

/* The task is held until task_graph_release(), so that it can be given its predecessors. */
NEVER_NULL struct task *task_graph_add(struct task_graph *graph, struct workflow_stage *stage,
                                       uint64_t seq);
void task_graph_order(struct task_graph *graph, struct task *first, struct task *next,
                      enum task_wait wait);
void task_graph_release(struct task_graph *graph, struct task *task);
/* NULL if none is ready. */
struct task *task_graph_take_ready(struct task_graph *graph);
/* A task goes from waiting to offered, and then to done or failed. One that has failed can still
 * become done, by `muster retry`. */
void task_graph_move(struct task_graph *graph, struct task *task, enum task_state state);
/* Fills cycle with tasks of which each waits for the next, and the last for the first. */
bool task_graph_find_cycle(struct task_graph *graph, struct deque *cycle);
void task_graph_free(struct task_graph *graph);
