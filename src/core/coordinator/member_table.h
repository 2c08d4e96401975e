/* The coordinator's list of workers, with the counts and the index of free slots that spare a
 * step from visiting them all. member.c adds and removes members and reports their changes of
 * state. Lending and the rest of the core look members up here. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "core/coordinator/member.h"

struct member_table {
    struct deque list; /* in the order of joining */
    struct map by_node;
    struct buffer vacancies; /* a byte for each member: 0 if it surely has no free slot */
    size_t awaited; /* members that may hold loans from before a restart, and have not reported */
    size_t absent;  /* members that are away or reporting */
    size_t reporting;
    uint64_t next_tick_ms;
    size_t turn; /* where lending begins, so that ties do not always go to the first */
};

/* Takes ownership of a member that is in the state MEMBER_LOST, and sets its index. */
void member_table_add(struct member_table *table, struct member *member);
/* Frees a member that is lost. */
void member_table_remove(struct member_table *table, struct member *member);
/* Call this with -1 before a member's state or awaited flag changes, and with 1 afterwards. */
void member_table_count(struct member_table *table, const struct member *member, int sign);
/* Has the next tick come a whole MEMBER_TICK_MS from now. */
void member_table_restart_tick(struct member_table *table, uint64_t now_ms);
/* Notes that the member may have got a free slot. */
void member_table_vacate(struct member_table *table, const struct member *member);
/* The first with a free slot from *index, which it moves past that one, up to end; or NULL. */
struct member *member_table_next_vacant(const struct member_table *table, size_t *index,
                                        size_t end);
void member_table_pass_turn(struct member_table *table, size_t count);
/* Asserts the table's invariants, and returns how many members it visited. */
size_t member_table_check(const struct member_table *table);
void member_table_free(struct member_table *table);
