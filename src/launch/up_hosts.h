/* Keeps the durable record of the hosts that `muster up` has started, and runs commands on them
 * over SSH, for `up` and `down`. A lock lets only one of those commands use the record at a
 * time. */
#pragma once

#include "base/deque.h"
#include "ssh/ssh_fanout.h"

/* clang-format off */
#define UP_HOSTS_FLAGS(options) \
    {"--sshlogin", "HOSTS", "[CORES/][USER@]HOST[:PORT], with commas between; : is this machine", \
     .values = &(options)->lists, .letter = 'S'}, \
    {"--sshloginfile", "FILE", "hosts, one a line", .values = &(options)->files}, \
    {"--slf", .values = &(options)->files}, \
    {"--ssh", "COMMAND", "what to run in place of ssh", .value = &(options)->ssh}
/* clang-format on */

enum up_hosts_role {
    UP_HOSTS_UNKNOWN,
    UP_HOSTS_WORKER,
    UP_HOSTS_COORDINATOR,
    UP_HOSTS_RETIRED, /* the coordinator that down stopped last, which still has the ledger */
    UP_HOSTS_REPLICA, /* one of several coordinators, beside a worker */
    UP_HOSTS_RETIRED_REPLICA,
};

struct up_hosts {
    char *directory;
    int lock; /* so that one up or down runs at a time */
    struct logins recorded;
    enum up_hosts_role *roles; /* of each; a worker is UP_HOSTS_UNKNOWN once it is down */
    uv_loop_t loop;
    bool loop_open;
    struct ssh_fanout *ssh_fanout;
    struct deque remote_calls;
    size_t failures;
};

/* Hears what a command printed, if it succeeded. */
typedef void up_hosts_done(void *context, const struct login *login, const char *output);

/* The struct starts zeroed, and needs up_hosts_close() even after a failure. */
bool up_hosts_open(struct up_hosts *up_hosts, struct error *error);
enum up_hosts_role up_hosts_role_of(const struct up_hosts *up_hosts, const struct login *login);
/* Durable at once. It may move the recorded logins, if this is not one of them. */
void up_hosts_record(struct up_hosts *up_hosts, const struct login *login, enum up_hosts_role role);
/* A failure is said and counted. See bootstrap_write_script() for the command. */
void up_hosts_run(struct up_hosts *up_hosts, const struct login *login, const char *command,
                  up_hosts_done *done, void *context);
/* Waits until every command has ended. */
void up_hosts_wait(struct up_hosts *up_hosts);
void up_hosts_close(struct up_hosts *up_hosts);
