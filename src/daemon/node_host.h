/* What serve, join and agent share: a node with slots that runs until it is told to stop. */
#pragma once

#include "client/daemon_process.h"
#include "daemon/idle_options.h"
#include "host/slurm/slurm_allocation.h"
#include "loop/loop.h"
#include "node/net/peers.h"

/* As typed; NULL when not given. */
struct station_options {
    const char *name;
    const char *slots;
    const char *cache_size;
    const char *voters;
    bool passing; /* it will leave for good */
    struct words have;
    const struct allotment *allotment; /* of a rank */
    struct idle_options idle;
};

#define STATION_FLAGS(options)                                                                     \
    {"--name", .value = &(options)->name}, {"--slots", .value = &(options)->slots},                \
    {                                                                                              \
        "--have", .values = &(options)->have                                                       \
    }

#define STATION_USAGE                                                                              \
    "  --name NAME         what the pool calls this node (default: the host's name)\n"             \
    "  --slots N           tasks at once (default: one for each core); also as -j takes it\n"      \
    "  --have NAME=N       a resource that tasks can --need, or cpus, mem or gpus\n"

struct station {
    struct daemon daemon; /* of serve and join, which start and free it */
    Wire__Hello *capacity;
    struct words gpus;
    uint64_t cache_bytes;
    struct guardian *guardian;
    struct store *store;
    struct node *node;
    struct lookout_options idle;
    struct lookout *lookout;
    uv_loop_t loop;
    bool loop_open;
    bool running;
    struct loop_signals signals;
    bool failed;
    struct error error;
};

/* Reads the options, and starts the guardian and the loop. It forks, so it comes before any
 * thread or socket. The station needs station_end() even after a failure. */
bool station_open(struct station *station, const struct station_options *options,
                  struct error *error);
/* Makes the node from parts, adding what the station has. The hooks' context is the station,
 * which a command's own struct should begin with. store_directory is NULL for a temporary one. */
bool station_start(struct station *station, struct node_parts parts, const char *store_directory,
                   struct error *error);
/* Until a signal comes or station_stop() is called. */
void station_run(struct station *station);
/* why is NULL unless it is a failure. */
void station_stop(struct station *station, const char *why);
/* Writes a line, with the time, to standard error. */
void station_log(void *station, const char *text);
/* A worker's last word: its tasks can go elsewhere at once. */
void station_say_goodbye(struct station *station);
/* Commits the ledger. The caller then closes its links. */
void station_finish(struct station *station);
/* Lets closing links deliver, ends the tasks, frees everything, says what failed, and returns the
 * exit status. */
int station_end(struct station *station);
