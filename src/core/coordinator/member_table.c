#include "core/coordinator/member_table.h"

#include "core/coordinator/member.h"

#include <assert.h>
#include <sys/param.h>

void member_table_add(struct member_table *table, struct member *member)
{
    assert(member->state == MEMBER_LOST && !map_get(&table->by_node, member->node));
    member->index = table->list.count;
    deque_push_back(&table->list, member);
    map_put(&table->by_node, member->node, member);
}

void member_table_remove(struct member_table *table, struct member *member)
{
    assert(member->state == MEMBER_LOST && !member->borrowed && !member->unstored);
    map_take(&table->by_node, member->node);
    deque_remove(&table->list, member);
    deque_remove(&table->changed, member);
    for (size_t i = member->index; i < table->list.count; i++)
        ((struct member *)deque_at(&table->list, i))->index = i;
    member_free(member);
}

void member_table_count(struct member_table *table, struct member *member, int sign)
{
    table->awaited += (size_t)(sign * member->awaited);
    table->absent += (size_t)(sign * member_is_absent(member));
    if (member->state == MEMBER_REPORTING && sign > 0)
        deque_push_back(&table->reporting, member);
    else if (member->state == MEMBER_REPORTING)
        deque_remove(&table->reporting, member);
    table->slots += member_takes_work(member) ? (uint64_t)sign * member->hello->slots : 0;
}

void member_table_restart_tick(struct member_table *table, uint64_t now_ms)
{
    table->next_tick_ms = now_ms + MEMBER_TICK_MS;
}

static bool is_vacant(const struct member *member)
{
    return member_takes_work(member) && member->borrowed < member->hello->slots;
}

uint64_t member_table_vacancy_end(const struct member_table *table)
{
    return table->first_vacancy + table->vacancies.count;
}

void member_table_vacate(struct member_table *table, struct member *member)
{
    if (member->vacancy) {
        deque_set(&table->vacancies, member->vacancy - 1 - table->first_vacancy, NULL);
        table->vacant--;
    }
    for (; table->vacancies.count && !deque_at(&table->vacancies, 0); table->first_vacancy++)
        deque_pop_front(&table->vacancies);
    member->vacancy = 0;
    if (is_vacant(member)) {
        deque_push_back(&table->vacancies, member);
        member->vacancy = member_table_vacancy_end(table);
        table->vacant++;
    }
}

void member_table_compact(struct member_table *table)
{
    enum { SPARE_PLACES = 64 };
    if (table->vacancies.count <= 2 * table->vacant + SPARE_PLACES)
        return;
    struct deque old = table->vacancies;
    table->first_vacancy += old.count;
    table->vacancies = (struct deque){0};
    for (size_t i = 0; i < old.count; i++) {
        struct member *member = deque_at(&old, i);
        if (member) {
            deque_push_back(&table->vacancies, member);
            member->vacancy = member_table_vacancy_end(table);
        }
    }
    deque_free(&old, NULL);
}

struct member *member_table_next_vacant(const struct member_table *table, uint64_t *cursor,
                                        uint64_t end)
{
    struct member *member = NULL;
    *cursor = MAX(*cursor, table->first_vacancy);
    while (!member && *cursor < MIN(end, member_table_vacancy_end(table)))
        member = deque_at(&table->vacancies, (*cursor)++ - table->first_vacancy);
    return member;
}

void member_table_note_change(struct member_table *table, struct member *member)
{
    if (!member->changed)
        deque_push_back(&table->changed, member);
    member->changed = true;
}

struct member *member_table_take_changed(struct member_table *table)
{
    struct member *member = deque_pop_front(&table->changed);
    if (member)
        member->changed = false;
    return member;
}

size_t member_table_check(const struct member_table *table)
{
    struct member_table counted = {0};
    for (size_t i = 0; i < table->list.count; i++) {
        struct member *member = deque_at(&table->list, i);
        assert(member->index == i && map_get(&table->by_node, member->node) == member);
        assert((member->vacancy != 0) == is_vacant(member));
        counted.vacant += is_vacant(member);
        assert((member->state == MEMBER_REPORTING) == (member->report != NULL));
        member_table_count(&counted, member, 1);
    }
    assert(counted.awaited == table->awaited);
    assert(counted.absent == table->absent);
    assert(counted.reporting.count == table->reporting.count);
    deque_free(&counted.reporting, NULL);
    assert(counted.slots == table->slots && counted.vacant == table->vacant);
    assert(table->by_node.count == table->list.count);
    return table->list.count;
}

void member_table_free(struct member_table *table)
{
    deque_free(&table->list, member_free);
    deque_free(&table->vacancies, NULL);
    deque_free(&table->changed, NULL);
    deque_free(&table->reporting, NULL);
    map_free(&table->by_node, NULL);
}
