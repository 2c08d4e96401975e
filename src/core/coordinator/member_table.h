/* The coordinator's list of workers, with the counts and the index of free slots that spare a
 * step from visiting them all. member.c adds and removes members and reports their changes of
 * state. Lending and the rest of the core look members up here. */
#pragma once

#include "base/map.h"
#include "core/coordinator/member.h"

struct member_table {
    struct deque list; /* in the order of joining */
    struct map by_node;
    size_t awaited; /* members that may hold loans from before a restart, and have not reported */
    size_t absent;  /* members that are away or reporting */
    struct deque reporting;
    uint64_t slots; /* of those that take work */
    uint64_t next_tick_ms;

    /* Those that take work and have a free slot, by when they last changed. A member that moves on
     * leaves a NULL. Places count up for ever, so a reader can keep a cursor. */
    struct deque vacancies;
    uint64_t first_vacancy; /* the place of the first */
    size_t vacant;
    struct deque changed; /* those whose loans have changed since lend_ahead.c saw them */
};

/* Takes ownership of a member that is in the state MEMBER_LOST, and sets its index. */
void member_table_add(struct member_table *table, struct member *member);
/* Frees a member that is lost. */
void member_table_remove(struct member_table *table, struct member *member);
/* Call this with -1 before a member's state, Hello or flags change, and with 1 afterwards. */
void member_table_count(struct member_table *table, struct member *member, int sign);
/* Has the next tick come a whole MEMBER_TICK_MS from now. */
void member_table_restart_tick(struct member_table *table, uint64_t now_ms);
/* Call this when the member's loans or state have changed. If it has a free slot, it becomes the
 * last vacancy. */
void member_table_vacate(struct member_table *table, struct member *member);
/* The first vacancy from *cursor, which it moves past that one, and before end; or NULL. A cursor
 * begins at 0. */
struct member *member_table_next_vacant(const struct member_table *table, uint64_t *cursor,
                                        uint64_t end);
uint64_t member_table_vacancy_end(const struct member_table *table);
/* Drops the NULLs if they are many. Every vacancy then lies ahead of every cursor. */
void member_table_compact(struct member_table *table);

void member_table_note_change(struct member_table *table, struct member *member);
/* NULL if none has changed. */
struct member *member_table_take_changed(struct member_table *table);

/* Asserts the table's invariants, and returns how many members it visited. */
size_t member_table_check(const struct member_table *table);
void member_table_free(struct member_table *table);
