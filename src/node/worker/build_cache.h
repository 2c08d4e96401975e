/* This host's cache of --source programs, which job_build.h uses and all of the host's Muster
 * processes share. One process builds an entry while the others wait. An entry is named by the
 * code, the compiler and the architecture. A job's flags can make a compiler write anything, so the
 * entry of a confined job is also named by its owner:
 *
 *     programs/HOST/KEY/lock       shared by those who use it, exclusive while it is built
 *                       build/     the code, while it is built
 *                       HASH/bin/NAME  by its hash, so that a new build replaces none in use
 *                       HASH/lock  shared by those who use that build
 *                       headers    see node/worker/build_inputs.h
 *                       sha256     of the last build, which is checked whenever a job claims it
 *
 * Every call blocks. */
#pragma once

#include "base/words.h"
#include "store/store.h"
#include "wire/program.pb-c.h"

enum { BUILD_CACHE_MAX_ENTRIES = 64 }; /* beyond those in use */

/* One program's entry. */
struct build_cache {
    const Wire__Program *program;
    const char *owner;    /* of a confined job, or NULL */
    struct words command; /* compiles it; empty for an executable */
    char *entry;
    char *digest;
    char *build;
    char *build_directory; /* where the command runs */
    char *bin;             /* once it is ready: its directory, spelled so that it needs no quotes */
    int lock;
    int bin_lock;
    int bin_fd;
    bool building;
};

enum build_cache_state {
    BUILD_CACHE_FAILED,
    BUILD_CACHE_BUSY,    /* another process builds it; try again */
    BUILD_CACHE_COMPILE, /* run the command, and then call build_cache_publish() */
    BUILD_CACHE_READY,
};

/* Both must outlive it. */
NEVER_NULL struct build_cache *build_cache_new(const Wire__Program *program, const char *owner);
/* The code is pinned in the store or, with no store, at its origins. spare is a directory for the
 * cache if the home cannot hold it. */
enum build_cache_state build_cache_claim(struct build_cache *cache, struct store *store,
                                         const char *spare, struct error *error);
bool build_cache_publish(struct build_cache *cache, struct error *error);
/* Puts the compiler's errors in one line, which is alike on every node. */
void build_cache_explain(const struct build_cache *cache, char *output, struct error *error);
/* Takes a struct cache. An unfinished entry is removed. */
void build_cache_free(void *pointer);
