/* Decides whose tasks a node confines, and what their sandboxes show of its machine: the system,
 * read-only, and the directories that it shares. The account's home, Muster's home and the spool
 * stay hidden even inside those, unless the account's home is itself shared. A policy does not
 * change once it is made, so any thread may read it. */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "base/error.h"
#include "base/words.h"
#include "wire/guardian.pb-c.h"

/* Names the node's local socket to a task that must not use the login of the node's home. */
#define SANDBOX_POLICY_SOCKET_VARIABLE "MUSTER_NODE_SOCKET"

enum { SANDBOX_POLICY_MAX_PATHS = 64 /* that are shared, and that are hidden */ };

/* As typed. */
struct sandbox_options {
    bool always;         /* --sandbox */
    bool never;          /* --no-sandbox */
    bool network;        /* --share-network */
    struct words shares; /* DIR or DIR:ro */
    struct words hidden;
};

struct sandbox_policy {
    bool always;
    bool never;
    bool network;
    char *bubblewrap; /* NULL if it is not installed */
    char *node_socket;
    char *muster_home;      /* its real path */
    struct deque mounts;    /* of Wire__Mount */
    struct words variables; /* those of the node's that a task may have, and a sandbox's own */
};

/* Refuses what cannot be shared, and makes the paths absolute. */
bool sandbox_options_check(struct sandbox_options *options, struct error *error);

/* The options have been checked. node_socket is the directory of the node's local socket. */
NEVER_NULL struct sandbox_policy *sandbox_policy_new(const struct sandbox_options *options,
                                                     const char *spool, const char *node_socket);
/* Takes NULL. */
void sandbox_policy_free(struct sandbox_policy *policy);

/* Blocks. Makes a sandbox, to see whether this machine allows that. */
bool sandbox_policy_try(const struct sandbox_policy *policy, const char *spool,
                        struct error *error);
/* Whether a sandbox has the machine's own file at this real path. */
bool sandbox_policy_shows(const struct sandbox_policy *policy, const char *path);
/* Whether --share would take this real path. */
bool sandbox_policy_can_share(const struct sandbox_policy *policy, const char *path);
/* Appends an encoded Sandbox, with some mounts besides the policy's own. */
void sandbox_policy_encode(const struct sandbox_policy *policy, Wire__Sandbox__Use use,
                           const struct deque *mounts, struct buffer *encoding);

/* Appends a Wire__Mount, which proto_free() frees. source may be NULL. */
void sandbox_policy_add_mount(struct deque *mounts, Wire__Mount__Kind kind, const char *path,
                              const char *source);
/* Appends the devices of the machine's GPUs. */
void sandbox_policy_add_gpus(struct deque *mounts);
