/* Declares how the processes of a search send each other notes, under MPI or through a pool. The
 * leader and each helper own one channel. Notes from one process to another stay in order. */
#pragma once

#include "api/search/search.h"
#include "base/buffer.h"

/* In a pool's task: the room of the search that it helps. */
#define CHANNEL_VARIABLE "MUSTER_SEARCH"

struct channel {
    uint32_t member;  /* 0 leads. A pool's helper learns its number from the start */
    uint32_t members; /* 0 in a pool, where they come and go */
    bool skips_main;  /* in all but the leader, as a launcher's ranks do */
    bool cut_off;     /* from a pool's coordinator, so notes that need its relay wait */
    int fd;           /* readable when a note may have come; -1 if there is none */
    void (*send)(struct channel *channel, uint32_t to, const Wire__SearchNote *note);
    /* Never blocks. The caller frees the note. A failure comes as one too. */
    Wire__SearchNote *(*receive)(struct channel *channel);
    /* How long the caller may wait before it receives again. */
    uint32_t (*pause_us)(struct channel *channel);
    void (*close)(struct channel *channel);
};

/* A NULL communicator means all that the launcher started, which should be size ranks. */
struct channel *channel_open_ranks(const void *communicator, uint32_t size, struct error *error);
/* Opens a room in this home's pool, and submits tasks that run this program to help in it. */
struct channel *channel_host(const muster_search *search, struct error *error);
/* For such a task. It also gives the search its shared data. */
struct channel *channel_enter(muster_search *search, const char *name, struct error *error);

/* Sends to this rank's children, in a binary tree whose root is the leader. */
void channel_pass_down(struct channel *channel, const Wire__SearchNote *note);
/* Appends the program's arguments, each with a NUL after it, if only the leader's take effect. */
void channel_list_arguments(const muster_search *search, struct buffer *text);
