/* This host's cache of programs, which all its Muster processes share. An entry is named by the
 * code, the compiler and the architecture:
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

enum { FORGE_MAX_ENTRIES = 64 }; /* beyond those in use */

/* One program's entry. */
struct forge {
    const Wire__Program *program;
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

enum forge_state {
    FORGE_FAILED,
    FORGE_BUSY,    /* another process builds it; try again */
    FORGE_COMPILE, /* run the command, and then call forge_publish() */
    FORGE_READY,
};

/* The program must outlive it. */
NEVER_NULL struct forge *forge_new(const Wire__Program *program);
/* The code is pinned in the store or, with no store, at its origins. spare is a directory for the
 * cache if the home cannot hold it. */
enum forge_state forge_claim(struct forge *forge, struct store *store, const char *spare,
                             struct error *error);
bool forge_publish(struct forge *forge, struct error *error);
/* Words the compiler's output as one line, which has its errors and is alike on every node. */
void forge_blame(const struct forge *forge, char *output, struct error *error);
/* Takes a struct forge. An unfinished entry is removed. */
void forge_free(void *pointer);
