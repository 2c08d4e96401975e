/* A worker opens each link with a report of the loans that it holds, and this module compares
 * that with the coordinator's own records. A claimed task that nobody else has stays with the
 * worker, even across the coordinator's restart. Any other claim is voided, and a loan that is
 * not claimed is taken back. member.c and steal_peers.c call it. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

struct coordinator;
struct member;

/* For a new report. A full disk may keep it from being judged for long. */
void reconcile_kill_early(struct coordinator *coordinator, const struct member *member);
/* Judges the member's report and welcomes it, unless a claimed task has yet to be loaded. */
void reconcile_judge(struct coordinator *coordinator, struct member *member);
/* Whether the loan is the member's, or has just become so. */
bool reconcile_uphold(struct coordinator *coordinator, struct member *member,
                      const Wire__Claim *claim);
