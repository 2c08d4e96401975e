/* The real driver: it joins the core to libuv, the ledger and this machine's processes. */
#pragma once

#include "ledger/ledger.h"
#include "node/runner.h"

struct node_hooks {
    void *context;
    /* A message for the client on this node, which may post its answer at once. */
    void (*tell)(void *context, const Wire__Message *message);
    void (*warn)(void *context, const char *text);
    /* The node can do no more. */
    void (*failed)(void *context, const char *why);
    void (*starting)(void *context, const struct template_values *values);
    void (*reporting)(void *context);
};

/* All of it must outlive the node. */
struct node_parts {
    uv_loop_t *loop;
    struct ledger *ledger;
    struct guardian *guardian;
    const char *name;
    const struct words *gpus;
    struct node_hooks hooks;
};

struct node;

struct node *node_new(const struct node_parts *parts);
bool node_start(struct node *node, struct error *error);
struct runner *node_runner(const struct node *node);
void node_set_capacity(struct node *node, const Wire__Hello *capacity);
/* From the client on this node. */
void node_post(struct node *node, Wire__Message *message);
/* Stops this process and its tasks, as Ctrl-Z does, and returns when they are continued. */
void node_suspend(struct node *node);
/* Commits what is left, and gives the ledger back. */
bool node_finish(struct node *node, struct error *error);
/* After node_close_loop(). */
void node_free(struct node *node);
/* Closes every handle of the loop, and then the loop. */
void node_close_loop(uv_loop_t *loop);
