/* Decides the leader's part in a search. The library and the simulator drive it, and it does no
 * I/O. It lends the whole search to the first peer, and keeps the latest statement of that loan,
 * which is both the checkpoint and what it lends again if that peer is lost. */
#pragma once

#include "protocol/search/stealer.h"

/* In a pool, an audit this often bounds what a lost helper takes with it. */
enum { ROOT_LENDER_POOL_AUDIT_MS = 1000 };

/* No hook may call the root lender. */
struct root_lender_terms {
    const struct work_set_kind *kind;
    void *context;
    void (*send)(void *context, uint32_t to, const struct steal_msg *steal_msg);
    void (*save)(void *context, const struct work_set *work_set);
    uint64_t save_every_ms;  /* 0 without a checkpoint */
    uint64_t audit_every_ms; /* 0 if only a checkpoint needs one */
};

struct root_lender {
    struct root_lender_terms terms;
    struct work_set work_set; /* all of the search, at every moment */
    uint64_t loan;
    uint32_t borrower; /* VICTIM_NONE while the search is not lent */
    uint32_t first_peer;
    bool auditing;
    bool suspended;
    uint64_t audit_ms;
    uint64_t save_ms;
};

/* It takes the work set, and lends nothing until it has a roster. */
void root_lender_init(struct root_lender *lender, const struct root_lender_terms *terms,
                      struct work_set work_set, uint64_t now_ms);
void root_lender_set_roster(struct root_lender *lender, struct stealer_roster roster);
void root_lender_receive(struct root_lender *lender, const struct steal_msg *steal_msg,
                         uint64_t now_ms);
/* Due every few milliseconds. cut_off says that some peers may be out of reach for any time, so a
 * search that is being suspended ends with its last statement. */
void root_lender_advance(struct root_lender *lender, uint64_t now_ms, bool cut_off);
/* Recalls the loan, and lends no more. */
void root_lender_suspend(struct root_lender *lender);
bool root_lender_is_over(const struct root_lender *lender);
/* Saves the work set for the last time, also of a search that has failed. The caller frees it. */
struct work_set root_lender_end(struct root_lender *lender);
