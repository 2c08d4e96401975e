/* The steps that the graph algorithms share, such as joining a tree, inviting neighbours and
 * summing a subtree. Only the files of this folder call them. */
#pragma once

#include "core/graph/graph_algo.h"

void graph_algo_send(const struct graph_algo *graph_algo, uint32_t port,
                     struct graph_algo_note note);
/* On every branch but one. Returns how many it sent. */
uint32_t graph_algo_send_on_branches(const struct graph_algo *graph_algo, uint32_t except,
                                     struct graph_algo_note note);
/* Hangs this node below a port, or with GRAPH_ALGO_NO_PORT makes it a root. */
void graph_algo_adopt(struct graph_algo *graph_algo, uint32_t parent, uint64_t root,
                      uint32_t depth);
/* Invites every neighbour but the parent. Returns how many. */
uint32_t graph_algo_explore(const struct graph_algo *graph_algo);
/* Convergecast: adds an awaited part. After the last it tells the parent, and gives true. */
bool graph_algo_gather(struct graph_algo *graph_algo, uint64_t part);
/* Ends an election here, and passes the result on along the branches. */
void graph_algo_announce(struct graph_algo *graph_algo, uint32_t from, uint64_t leader,
                         uint32_t depth);

/* Notes that must wait. A zeroed list is empty and ready. */
struct graph_algo_waiting {
    struct graph_algo_held {
        struct graph_algo_note note;
        uint32_t port;
        uint32_t order;
    } * items;
    uint32_t count;
    uint32_t capacity;
};

void graph_algo_hold(const struct graph_algo *graph_algo, struct graph_algo_waiting *list,
                     uint32_t port, const struct graph_algo_note *note);
