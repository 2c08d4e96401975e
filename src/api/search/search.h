/* Defines the search that muster/search.h hides from programs, and what the files of this folder
 * share.
 *
 * The process that runs main() leads: it is the root lender of the search's one loan, and keeps
 * the checkpoint. Every process but a pool's leader has slots, each a thread with a stealer, and
 * the calling thread carries their messages. */
#pragma once

#include "base/deque.h"
#include "base/words.h"
#include "protocol/search/search_note.h"

#include <muster/search.h>

enum {
    SEARCH_MAX_SHARED_BYTES = 512 << 20,
    SEARCH_MAX_SLOTS = 4096,
};

struct search_options {
    enum victim_policy policy;
    uint32_t slots; /* 0 if not given */
    bool pool;
    char *checkpoint;
    char *checkpoint_version;
    bool checkpoint_trust;
    uint64_t checkpoint_ms;
    uint64_t limit_ms; /* 0 for none */
};

struct muster_search {
    muster_visit *visit;
    struct work_set_kind kind;
    void *identity;
    const void *shared;
    size_t shared_size;
    struct search_options options;
    struct words arguments; /* as the program got them; none if it must stay in this process */
    uint64_t own_arguments; /* a digest of those that are left to the program */
    struct channel *ranks;  /* NULL unless it is under MPI */
    uint32_t run;           /* from 1 */
    struct deque early;     /* notes that came before their search had started here */
    bool running;
    char *mistake; /* the first that muster_search_set() met */
};

/* options.c */
bool search_set_option(struct search_options *options, const char *name, const char *value,
                       struct error *error);
bool search_take_options(struct search_options *options, int *argc, char **argv,
                         struct error *error);

/* Each plays its part in one search, and returns its end, which the caller frees. */
Wire__SearchEnd *search_lead(muster_search *search, const void *root);
Wire__SearchEnd *search_help(muster_search *search, struct channel *channel);
Wire__SearchEnd *search_new_end(enum muster_search_outcome outcome, const char *reason);
