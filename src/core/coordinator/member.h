/* One worker, as the coordinator sees it. This module follows its Hellos and the loss of its
 * link, and keeps its record in the ledger. A member whose link is down keeps its loans for
 * MEMBER_GRACE_TICKS. After that it is lost, and its tasks go elsewhere. */
#pragma once

#include "core/coordinator/duplicate_workers.h"
#include "core/coordinator/schedule/share.h"
#include "core/needs.h"
#include "core/outbox.h"

#include <sys/queue.h>

/* The grace is counted in ticks, so a coordinator that was frozen blames nobody for it. */
enum { MEMBER_TICK_MS = 1000, MEMBER_GRACE_TICKS = 10, MEMBER_SHORT_GRACE_TICKS = 3 };

enum member_state {
    MEMBER_LOST,
    MEMBER_AWAY,      /* its link is down, and its loans stand for now */
    MEMBER_REPORTING, /* its claims wait for the ledger */
    MEMBER_READY,
};

struct member {
    uint64_t node;
    size_t index;     /* in the member table, which sets this and the next two */
    uint64_t vacancy; /* its place among the vacancies, from 1; or 0 */
    bool changed;
    Wire__Hello *hello;  /* without claims */
    Wire__Hello *report; /* while it is reporting */
    enum member_state state;
    uint32_t away_ticks;
    uint64_t lost_ms;       /* since when, as far as this start knows */
    uint64_t arrival_write; /* which must be durable before it gets work, or 0 */
    struct duplicate_workers duplicate_workers;
    bool awaited;
    bool restarted; /* since its last report was judged */
    bool draining;
    size_t borrowed;     /* loans, of all jobs */
    size_t suspects;     /* of those, the ones that may bring a machine down */
    size_t unstored;     /* loans besides those, whose results wait there */
    struct usage usage;  /* by those that it has borrowed */
    uint64_t backlog_us; /* how much of its slots' horizons they fill: see core/prefetch.h */
    size_t long_loans;   /* those that fill one each */
    uint64_t last_lease;
    struct share_slots share_slots;
    TAILQ_HEAD(, loan) loans;             /* loan.c keeps it */
    TAILQ_HEAD(, job_worker) job_workers; /* job_worker.c keeps it */
    char *quarantine; /* why a job last shut it out, until it succeeds; or NULL */
    uint64_t quarantine_end_ms;
};

struct coordinator;
struct loan;

struct member *member_find(const struct coordinator *coordinator, uint64_t node);
/* NULL also while its report is not judged. It will then send its results again. */
struct member *member_find_ready(const struct coordinator *coordinator, uint64_t node);
/* With several coordinators, the leader's slots are a worker of its name, which stands for both
 * wherever users name nodes. NULL if there is none. */
struct member *member_find_own_worker(const struct coordinator *coordinator);
void member_restore(struct coordinator *coordinator, const Wire__Member *record);
void member_greet(struct coordinator *coordinator, uint64_t node, const Wire__Hello *hello);
/* Its report has been judged, so it may take work. */
void member_set_ready(struct coordinator *coordinator, struct member *member);
void member_set_draining(struct coordinator *coordinator, struct member *member, bool draining);
void member_unlink(struct coordinator *coordinator, uint64_t node, bool for_good);
/* Takes its loans back. With crashed, the tasks that it may have been running are suspected. */
void member_lose(struct coordinator *coordinator, struct member *member, bool crashed);
/* Frees a member that is lost. */
void member_forget(struct coordinator *coordinator, struct member *member);
/* Judges reports, and counts down the grace of those that are away. */
void member_advance(struct coordinator *coordinator);
/* Takes ownership of why, which users see until then. NULL clears it. */
void member_show_quarantine(struct member *member, char *why, uint64_t until_ms);
/* Counts a loan in with the sign 1, or out with -1. */
void member_count_loan(struct member *member, const struct loan *loan, int sign);
/* Whether it is away or reporting. */
bool member_is_absent(const struct member *member);
bool member_takes_work(const struct member *member);
bool member_has_ability(const struct member *member, const char *ability);
void member_free(void *pointer);
