/* What up and down share: the record of the hosts that up has started, and calls to them. */
#pragma once

#include "base/deque.h"
#include "ssh/ssh_fanout.h"

#define CREW_FLAGS(options)                                                                        \
    {"-S", .values = &(options)->lists}, {"--sshlogin", .values = &(options)->lists},              \
        {"--sshloginfile", .values = &(options)->files}, {"--slf", .values = &(options)->files},   \
    {                                                                                              \
        "--ssh", .value = &(options)->ssh                                                          \
    }

#define CREW_USAGE                                                                                 \
    "  -S HOSTS            [CORES/][USER@]HOST[:PORT], with commas between; : is this machine\n"   \
    "  --sshloginfile FILE hosts, one a line\n"                                                    \
    "  --ssh COMMAND       what to run in place of ssh\n"

enum crew_role {
    CREW_UNKNOWN,
    CREW_WORKER,
    CREW_COORDINATOR,
    CREW_RETIRED, /* the coordinator that down stopped last, which still has the ledger */
};

struct crew {
    char *directory;
    int lock; /* so that one up or down runs at a time */
    struct logins recorded;
    enum crew_role *roles; /* of each; a worker is CREW_UNKNOWN once it is down */
    uv_loop_t loop;
    bool loop_open;
    struct convoy *convoy;
    struct deque visits;
    size_t failures;
};

/* Hears what a command printed, if it succeeded. */
typedef void crew_done(void *context, const struct login *login, const char *output);

/* The crew starts zeroed, and needs crew_close() even after a failure. */
bool crew_open(struct crew *crew, struct error *error);
enum crew_role crew_role_of(const struct crew *crew, const struct login *login);
/* Durable at once. It may move the recorded logins, if this is not one of them. */
void crew_record(struct crew *crew, const struct login *login, enum crew_role role);
/* A failure is said and counted. See parcel_write_script() for the command. */
void crew_visit(struct crew *crew, const struct login *login, const char *command, crew_done *done,
                void *context);
/* Until every visit is over. */
void crew_wait(struct crew *crew);
void crew_close(struct crew *crew);
