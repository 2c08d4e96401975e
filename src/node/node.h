/* The real driver: it joins the core to libuv, the ledger, links and this machine's processes. */
#pragma once

#include "core/core.h"
#include "ledger/ledger.h"
#include "link/address.h"
#include "node/coordinator/ledger_writer.h"
#include "node/worker/runner.h"
#include "wire/validate.h"

/* All but warn and failed may be NULL. */
struct node_hooks {
    void *context;
    /* A message for the client on this node, which may post its answer at once. */
    void (*tell)(void *context, const Wire__Message *message);
    void (*warn)(void *context, const char *text);
    /* The node can do no more. */
    void (*failed)(void *context, const char *why);
    void (*starting)(void *context, const struct template_values *values);
    void (*reporting)(void *context);
    void (*note)(void *context, const char *text);
    /* The coordinator has sent this worker away; why may be empty. */
    void (*dismissed)(void *context, const char *why);
    /* A valid message has come. False if it goes no further. It may be changed in place. */
    bool (*admit)(void *context, Wire__Message *message);
    /* Whether a client may name the blob in a job without showing that it has it. */
    bool (*may_name)(void *context, uint64_t client, const struct blob *blob);
    void (*request)(void *context, uint64_t peer, const Wire__Request *request);
    void (*peer_gone)(void *context, uint64_t peer);
    void (*committed)(void *context);
    void (*peeked)(void *context, const Wire__Peek *answer);
    /* Before each step. It blocks for as long as another coordinator might be leading. */
    void (*confirm_lead)(void *context);
    /* May add the other coordinators to a page of nodes. */
    void (*list_coordinators)(void *context, Wire__Response *page);
};

/* All of it must outlive the node. */
struct node_parts {
    uv_loop_t *loop;
    uint64_t id;               /* COORDINATOR_NODE if it has the ledger */
    struct ledger *ledger;     /* NULL on a worker */
    bool lasting;              /* a pool's coordinator, which takes up what its ledger holds */
    struct store *store;       /* NULL on a node that will have no links */
    const char *result_spool;  /* where a worker keeps its results, or NULL */
    const char *voter_records; /* a lasting node's file for them, or NULL */
    const char *reserve; /* a pool's coordinator's file of node/coordinator/reserve.h, or NULL */
    const char *local_socket; /* its directory for that socket, or NULL */
    const char
        *pool_directory; /* with that socket: what the programs of its home dial the pool by */
    const struct address *own_address; /* a coordinator's, whose host takes links for them */
    bool deaf;                         /* it opens no port for them */
    struct ledger_writer_outputs outputs;
    struct replicator *replicator; /* a pool's coordinator's, or NULL */
    struct guardian *guardian;
    const char *name;
    const struct words *gpus;
    struct node_hooks hooks;
};

struct node;

struct node *node_new(const struct node_parts *parts);
bool node_start(struct node *node, struct error *error);
const struct node_parts *node_parts(const struct node *node);
const struct core *node_core(const struct node *node);
struct directory *node_directory(const struct node *node);
struct runner *node_runner(const struct node *node);
/* NULL without a store. */
struct peers *node_peers(const struct node *node);
void node_set_capacity(struct node *node, const Wire__Hello *capacity);
/* From the client on this node. */
void node_post(struct node *node, Wire__Message *message);
/* Tells a member to exit if it is there, and drops its record. */
void node_dismiss(struct node *node, uint64_t member);
/* Takes a question about live output from the coordinator, or a worker's answer. */
void node_peek(struct node *node, const Wire__Peek *peek);
void node_step(struct node *node, struct event *event);
/* Puts the change into the ledger's stream, and returns the number of that write. */
uint64_t node_record_admission(struct node *node, const Wire__AdmissionChange *change);
/* What the ledger held when a lasting node started. */
const Wire__AdmissionLog *node_recovered_admissions(const struct node *node);
/* The number of the last write that is durable. */
uint64_t node_committed(const struct node *node);
/* While the replicator is held, so that another connection can read that file. */
void node_close_voter_log(struct node *node);
/* Has the writes so far committed now, and not gathered with later ones. */
void node_hurry_commit(struct node *node);
/* Keeps a holder of pins until the core drops them, or the node finishes, and then passes it to
 * drop. Returns the number for the pins of the event that follows. */
uint64_t node_keep_pins(struct node *node, void (*drop)(struct store *store, void *holder),
                        void *holder);
/* Has the handler perform the effects of that kind. It must outlast node_finish(). */
void node_delegate(struct node *node, enum effect_kind kind, effect_handler *handler,
                   void *context);
/* Stops this process and its tasks, as Ctrl-Z does, and returns when they are continued. */
void node_suspend(struct node *node);
/* Commits what is left and gives the ledger back. The node then ignores every event. */
bool node_finish(struct node *node, struct error *error);
/* After loop_close(). */
void node_free(struct node *node);
