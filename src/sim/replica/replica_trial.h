/* Runs several coordinators' replicas, with the real libraft, log and ledger, over simulated links
 * and stores. The seed chooses crashes, lost and full disks, one-way partitions, freezes,
 * hand-overs, changes of members and a recovery, and always runs the same way. It checks that:
 *
 *   - all ledgers apply the same commits;
 *   - each new leader has every commit that was acknowledged, and its files;
 *   - nobody is elected to a later term while another's lease lasts;
 *   - only a coordinator that was revoked or recovered without is dismissed, and each of those is;
 *   - once the faults end, work goes on and every member catches up;
 *   - when the leader is then destroyed, another takes over. */
#pragma once

#include "base/deque.h"
#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

/* Each trial adds to it. */
struct replica_trial_report {
    uint64_t steps;
    uint64_t commits; /* that were acknowledged */
    uint64_t leaders;
    uint64_t faults;
    uint64_t copies;
    uint64_t recoveries;
    uint64_t takeovers; /* from the last leader of a trial */
    uint64_t slow_takeovers;
    uint64_t hash;
    uint64_t ended_ms; /* of the last trial */
};

/* trace may be NULL. A trial takes empty ledgers from spare_ledgers, and leaves its own there,
 * since making them anew would take half of its time. The caller closes them in the end. */
bool replica_trial_play(uint64_t seed, FILE *trace, struct deque *spare_ledgers,
                        struct replica_trial_report *report, struct error *error);
