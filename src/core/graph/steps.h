/* The steps that the algorithms share. */
#pragma once

#include "core/graph/graph_algo.h"

void wave_send(const struct wave *wave, uint32_t port, struct wave_note note);
/* On every branch but one. Returns how many it sent. */
uint32_t wave_send_on_branches(const struct wave *wave, uint32_t except, struct wave_note note);
/* Hangs this node below a port, or with WAVE_NO_PORT makes it a root. */
void wave_adopt(struct wave *wave, uint32_t parent, uint64_t root, uint32_t depth);
/* Invites every neighbour but the parent. Returns how many. */
uint32_t wave_explore(const struct wave *wave);
/* Convergecast: adds an awaited part. After the last it tells the parent, and gives true. */
bool wave_gather(struct wave *wave, uint64_t part);
/* Ends an election here, and passes the result on along the branches. */
void wave_announce(struct wave *wave, uint32_t from, uint64_t leader, uint32_t depth);

/* Notes that must wait. A zeroed list is empty and ready. */
struct wave_waiting {
    struct wave_held {
        struct wave_note note;
        uint32_t port;
        uint32_t order;
    } * items;
    uint32_t count;
    uint32_t capacity;
};

void wave_hold(const struct wave *wave, struct wave_waiting *list, uint32_t port,
               const struct wave_note *note);

void rounds_start(struct wave *wave);
void rounds_receive(struct wave *wave, uint32_t port, const struct wave_note *note);
void rounds_free(struct rounds *rounds);
void fragment_free(struct fragment *fragment);
