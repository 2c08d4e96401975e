/* Holds a stealer's state. It is shared by stealer.c, which runs slices, search_loan.c, which
 * accounts for loans, and steal_policy.c, which finds work. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "protocol/search/stealer.h"

/* A loan, as its borrower has it. */
struct search_loan {
    uint64_t id;
    uint32_t lender;
    struct work_set work_set;
    struct deque credits; /* made from it */
    size_t unaudited;     /* of those */
    bool audited;         /* the lender waits for a statement */
    bool recalled;
    bool alarmed;
    bool stocked;
};

/* A loan, as its lender has it. */
struct credit {
    uint64_t id;
    uint32_t borrower;
    struct search_loan *search_loan;
    struct work_set work_set; /* as lent, or as last stated */
    bool unaudited;
};

struct sleeper {
    uint32_t id;
    uint32_t weight; /* how many peers it will feed, counting itself */
};

struct stealer {
    const struct stealer_terms *terms;
    void *context;
    uint32_t id;
    struct stealer_roster roster;
    struct victim_view view;

    struct search_loan *running;
    struct work_set slice; /* as it began */
    uint64_t budget;

    struct map search_loans;
    struct map credits;
    struct deque stock; /* the search loans that have subtasks to run, oldest first */
    uint32_t loans_made;

    struct victim victim;
    uint32_t asked;       /* whose answer it awaits, or VICTIM_NONE */
    uint32_t last_lender; /* until it has been asked again; or VICTIM_NONE */
    uint32_t refusals;
    uint32_t rest_us;
    bool resting;
    bool listed; /* as a donor, with the broker */
    struct victim_broker broker;
    uint32_t sleeps_at; /* a bit for each lifeline that owes it a gift */
    struct sleeper *sleepers;
    uint32_t sleeper_count;
};

void stealer_send(const struct stealer *stealer, uint32_t to, struct steal_msg steal_msg);

/* search_loan.c: loans. */
void search_loan_receive(struct stealer *stealer, const struct steal_msg *steal_msg);
/* Acts on any change to the search loan, which may be repaid and freed. */
void search_loan_review(struct stealer *stealer, struct search_loan *search_loan);
void search_loan_lend(struct stealer *stealer, struct search_loan *search_loan, size_t count,
                      enum steal_msg_kind kind, uint32_t borrower);
/* Settles with the peers that have left the roster. */
void search_loan_write_off(struct stealer *stealer);
void search_loan_free(void *pointer);

/* steal_policy.c: the policies, which bring thieves and work together. */
void steal_policy_begin(struct stealer *stealer);
void steal_policy_regroup(struct stealer *stealer);
void steal_policy_receive(struct stealer *stealer, const struct steal_msg *steal_msg);
/* For an idle peer, and for a busy one. */
void steal_policy_seek(struct stealer *stealer);
void steal_policy_offer(struct stealer *stealer);
