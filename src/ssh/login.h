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
    char *groups;      /* each with a + on both sides; its own name is one */
    uint64_t delay_ms; /* after it has been dialled, before another is */
};

/* As typed. */
struct login_options {
    struct words lists;
    struct words files;
    const char *ssh;          /* NULL for $PARALLEL_SSH, or else ssh */
    uint64_t delay_ms;        /* --ssh-delay */
    const struct login *only; /* if set, it stands for the lists and the files */
};

struct logins {
    struct login *items;
    size_t count;
    struct words wanted_groups; /* -S @GROUP; logins_read() drops the hosts that are in none */
};

static inline bool login_options_given(const struct login_options *options)
{
    return options->lists.count || options->files.count || options->only;
}

void login_options_free(struct login_options *options);

/* Adds one [@GROUPS/][CPUS/][COMMAND ]NAME, unless it is there already. */
bool logins_add(struct logins *logins, const char *text, const char *ssh, struct error *error);
/* Fails if the options name no host. The list needs logins_free() even then. */
bool logins_read(struct logins *logins, const struct login_options *options, struct error *error);
bool login_equal(const struct login *one, const struct login *other);
/* Adds the names of its groups, unless they are there already. */
void login_add_groups(const struct login *login, struct words *names);
void logins_free(struct logins *logins);
