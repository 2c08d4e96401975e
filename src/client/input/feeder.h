/* A feeder reads a run's tasks from their source on a thread of its own, and gives them to the
 * client as offers. Unless it is told to read to the end, it stays a bounded way ahead of the
 * tasks that have ended, so an endless list takes bounded memory. */
#pragma once

#include "client/input/source.h"
#include "loop/thread.h"
#include "store/store.h"
#include "wire/message.h"

struct feeder_options {
    struct source *source;
    struct store *store;     /* or NULL */
    bool beside_coordinator; /* which shares the store, and may run tasks itself */
    bool unpacks;            /* see struct packer */
    uint64_t last_task;      /* ids go on from here */
    uint32_t slots;
    enum { FEEDER_NEAR, FEEDER_FAR, FEEDER_TO_THE_END } reach;
    void *context;
    /* On the loop. The offer lacks its job. */
    void (*offer)(void *context, Wire__Offer *offer, uint64_t skipped);
    void (*warn)(void *context, const char *text);
    void (*failed)(void *context, const char *why);
};

struct feeder;

struct feeder *feeder_new(const struct feeder_options *options);
bool feeder_start(struct feeder *feeder, uv_loop_t *loop, struct error *error);
void feeder_stored(struct feeder *feeder, uint64_t last_task);
/* The task, or the range, has its final result. */
void feeder_ended(struct feeder *feeder, const Wire__Task *task, bool failed);
/* Before feeder_start(): it reads nothing until feeder_set_slots(). */
void feeder_hold(struct feeder *feeder);
void feeder_set_slots(struct feeder *feeder, uint32_t slots);
/* False if the thread is stuck in a read, so that nothing it uses may be freed. */
bool feeder_stop(struct feeder *feeder);
void feeder_free(struct feeder *feeder);
