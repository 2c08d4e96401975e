/* A client is a run's job as its submitter sees it. It reads the input and offers tasks to the
 * coordinator, and writes the output that comes back. Local runs and runs in a pool both use it,
 * and carry its messages. It reports a result as delivered only after writing it, and its
 * reading and writing never block the loop. */
#pragma once

#include "client/input/feeder.h"
#include "client/output/printer.h"
#include "client/output/progress.h"
#include "store/store.h"

struct client_options {
    uv_loop_t *loop;
    Wire__Submit submit;
    struct source *source;
    struct presenter *presenter;
    struct store *store;     /* NULL if no task can run on another machine */
    bool beside_coordinator; /* in one process with it, and with its store */
    uint32_t slots;
    uint64_t adopted; /* tasks that the job already has; their ids end with submit.last_task */
    bool keep_order;
    bool detaches;    /* before the results come */
    bool wants_total; /* read far ahead, for an estimate */
    void *context;
    void (*send)(void *context, Wire__Message *message);
    /* Asks for no more output for now, or for it to come again. */
    void (*hold)(void *context, bool held);
    void (*sealed)(void *context);
    /* The job has ended, and its output is out. */
    void (*finished)(void *context);
    /* A named executor has died, and its job is to go on in the pool. NULL in a local run. */
    void (*abandoned)(void *context);
};

struct client_outcome {
    struct progress progress; /* but for elapsed_ms */
    uint64_t earlier_failures;
    bool ended;
    Wire__Ended__Cause cause;
    uint32_t exit_status;
    char *trouble;             /* the first thing that went wrong, or NULL */
    bool reader_gone;          /* as with `| head` */
    Wire__Task *deciding_task; /* that halted the job, or NULL */
    uint32_t deciding_slot;
};

struct client;

struct client *client_new(const struct client_options *options);
bool client_start(struct client *client, struct error *error);
void client_receive(struct client *client, const Wire__Message *message);
void client_steer(struct client *client, Wire__Steer__Action action);
/* Cancels the job, and ends with this error; NULL means that the reader has gone. */
void client_fail(struct client *client, const char *why);
void client_warn(struct client *client, const char *text);
/* Before client_start(): it reads no task until the first client_set_slots(). */
void client_hold_input(struct client *client);
void client_set_slots(struct client *client, uint32_t slots);
struct printer *client_printer(const struct client *client);
const struct client_outcome *client_outcome(const struct client *client);
/* False if a thread is stuck on the input or the output. Nothing may then be freed. */
bool client_stop(struct client *client);
void client_free(struct client *client);
/* Takes a piece of a task that `muster retry` has run again. It is written at once, and not
 * counted. */
void client_receive_again(struct client *client, const Wire__Piece *piece);
