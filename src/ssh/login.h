/* Parses the hosts that -S and --sshloginfile name, in GNU parallel's spelling, for `muster run`
 * and `muster up`. It contacts nothing, and drops duplicates. */
#pragma once

#include "base/error.h"
#include "base/words.h"

#include <stdint.h>

enum { LOGIN_MAX_COUNT = 4096, LOGIN_MAX_CPUS = 4096, LOGIN_MAX_BYTES = 4096 };

struct login {
    char *name;        /* [USER@]HOST[:PORT] as typed, or ":" */
    char *program;     /* a shell command such as "ssh -p 22"; NULL for this machine */
    char *destination; /* [USER@]HOST */
    uint16_t port;     /* 0 if none was given */
    uint32_t cpus;     /* 0 if none were given */
};

/* As typed. */
struct login_options {
    struct words lists;
    struct words files;
    const char *ssh; /* NULL for $PARALLEL_SSH, or else ssh */
};

struct logins {
    struct login *items;
    size_t count;
};

static inline bool login_options_given(const struct login_options *options)
{
    return options->lists.count || options->files.count;
}

void login_options_free(struct login_options *options);

/* Adds one [CPUS/][COMMAND ]NAME, unless it is there already. */
bool logins_add(struct logins *logins, const char *text, const char *ssh, struct error *error);
/* Fails if the options name no host. The list needs logins_free() even then. */
bool logins_read(struct logins *logins, const struct login_options *options, struct error *error);
bool login_equal(const struct login *one, const struct login *other);
void logins_free(struct logins *logins);
