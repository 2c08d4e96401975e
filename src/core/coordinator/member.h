/* A worker, as the coordinator sees it. */
#pragma once

#include "core/coordinator/duplicate_workers.h"
#include "core/outbox.h"

/* The grace is counted in ticks, so a coordinator that was frozen blames nobody for it. */
enum { MEMBER_TICK_MS = 1000, MEMBER_GRACE_TICKS = 10 };

enum member_state {
    MEMBER_LOST,
    MEMBER_AWAY,      /* its link is down, and its loans stand for now */
    MEMBER_REPORTING, /* its claims wait for tasks to be loaded */
    MEMBER_READY,
};

struct member {
    uint64_t node;
    size_t index;        /* in the coordinator's list */
    Wire__Hello *hello;  /* without claims */
    Wire__Hello *report; /* while it is reporting */
    enum member_state state;
    uint32_t away_ticks;
    uint64_t lost_ms; /* since when, as far as this start knows */
    struct duplicate_workers duplicate_workers;
    bool awaited;
    bool restarted; /* since its last report was judged */
    bool draining;
    size_t borrowed;  /* tasks, of all jobs */
    size_t suspects;  /* of those, the ones that may bring a machine down */
    size_t unstored;  /* loans besides those, whose results wait there */
    char *quarantine; /* why a job last shut it out, until it succeeds; or NULL */
    uint64_t quarantine_end_ms;
};

struct coordinator;

struct member *member_find(const struct coordinator *coordinator, uint64_t node);
void member_restore(struct coordinator *coordinator, const Wire__Member *record);
void member_greet(struct coordinator *coordinator, uint64_t node, const Wire__Hello *hello);
void member_set_state(struct coordinator *coordinator, struct member *member,
                      enum member_state state);
void member_unlink(struct coordinator *coordinator, uint64_t node, bool for_good);
/* Takes its loans back. With crashed, the tasks that it may have been running are suspected. */
void member_lose(struct coordinator *coordinator, struct member *member, bool crashed);
/* Frees a member that is lost. */
void member_forget(struct coordinator *coordinator, struct member *member);
/* Judges reports, and counts down the grace of those that are away. */
void member_advance(struct coordinator *coordinator);
void member_record(struct coordinator *coordinator, const struct member *member, bool urgent);
/* It may have got a free slot. */
void member_vacate(struct coordinator *coordinator, const struct member *member);
/* The first with a free slot from *index, which it moves past that one, up to end; or NULL. */
struct member *member_next_vacant(const struct coordinator *coordinator, size_t *index, size_t end);
bool member_takes_work(const struct member *member);
bool member_has_ability(const struct member *member, const char *ability);
void member_free(void *pointer);

/* report.c: welcomes the member, unless its claims cannot be judged yet. */
void reconcile_judge(struct coordinator *coordinator, struct member *member);
/* Whether the loan is the member's, or has just become so. */
bool reconcile_uphold(struct coordinator *coordinator, struct member *member,
                      const Wire__Claim *claim);
