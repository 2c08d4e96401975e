/* Holds the builds of this program that travel to SSH hosts, one for each architecture, and writes
 * the shell script that picks one, and receives, checks and caches it. call.h sends both.
 *
 * ssh runs only the word "sh", which every login shell reads alike, and the script goes to its
 * standard input. The script answers in lines, and nothing more is sent until it has, so no
 * reader on the host can take bytes that are meant for the next. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "store/blob.h"

#define BOOTSTRAP_HELLO "muster-bootstrap: hello\n"
#define BOOTSTRAP_READY "muster-bootstrap: ready\n"

struct bootstrap_build {
    char *machine; /* as `uname -m` says */
    struct buffer program;
    struct blob_name hash;
    char *request; /* the line with which a host asks for it */
};

struct bootstrap {
    struct bootstrap_build *builds; /* ours first; of two for one machine, the later counts */
    size_t count;
};

/* Takes muster-static from beside this program, or else this program itself, and then each
 * muster-static-MACHINE that is there. It needs bootstrap_free() even after a failure. */
bool bootstrap_open(struct bootstrap *bootstrap, struct error *error);
/* command is shell text, in which "$muster" is the program and "$build" its directory in the
 * cache. A file there whose name starts with "keep" spares the build from pruning. */
void bootstrap_write_script(const struct bootstrap *bootstrap, const char *command,
                            struct buffer *script);
void bootstrap_free(struct bootstrap *bootstrap);
