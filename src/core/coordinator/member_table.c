#include "core/coordinator/member_table.h"

#include "core/coordinator/member.h"

#include <assert.h>
#include <string.h>

void member_table_add(struct member_table *table, struct member *member)
{
    assert(member->state == MEMBER_LOST && !map_get(&table->by_node, member->node));
    member->index = table->list.count;
    deque_push_back(&table->list, member);
    buffer_add_byte(&table->vacancies, 0);
    map_put(&table->by_node, member->node, member);
}

void member_table_remove(struct member_table *table, struct member *member)
{
    assert(member->state == MEMBER_LOST && !member->borrowed && !member->unstored);
    map_take(&table->by_node, member->node);
    deque_remove(&table->list, member);
    buffer_resize(&table->vacancies, table->list.count);
    for (size_t i = member->index; i < table->list.count; i++) {
        struct member *later = deque_at(&table->list, i);
        later->index = i;
        member_table_vacate(table, later);
    }
    member_free(member);
}

void member_table_count(struct member_table *table, const struct member *member, int sign)
{
    table->awaited += (size_t)(sign * member->awaited);
    table->absent += (size_t)(sign * member_is_absent(member));
    table->reporting += (size_t)(sign * (member->state == MEMBER_REPORTING));
}

void member_table_restart_tick(struct member_table *table, uint64_t now_ms)
{
    table->next_tick_ms = now_ms + MEMBER_TICK_MS;
}

void member_table_vacate(struct member_table *table, const struct member *member)
{
    table->vacancies.data[member->index] = 1;
}

static bool is_vacant(const struct member *member)
{
    return member->state == MEMBER_READY && member->borrowed < member->hello->slots;
}

struct member *member_table_next_vacant(const struct member_table *table, size_t *index, size_t end)
{
    char *vacancies = table->vacancies.data;
    for (char *found; *index < end && (found = memchr(vacancies + *index, 1, end - *index));) {
        struct member *member = deque_at(&table->list, (size_t)(found - vacancies));
        *index = member->index + 1;
        if (is_vacant(member))
            return member;
        *found = 0;
    }
    return NULL;
}

void member_table_pass_turn(struct member_table *table, size_t count)
{
    table->turn += count;
}

size_t member_table_check(const struct member_table *table)
{
    struct member_table counted = {0};
    for (size_t i = 0; i < table->list.count; i++) {
        const struct member *member = deque_at(&table->list, i);
        assert(member->index == i && map_get(&table->by_node, member->node) == member);
        assert(table->vacancies.data[i] || !is_vacant(member));
        assert((member->state == MEMBER_REPORTING) == (member->report != NULL));
        member_table_count(&counted, member, 1);
    }
    assert(counted.awaited == table->awaited);
    assert(counted.absent == table->absent);
    assert(counted.reporting == table->reporting);
    assert(table->by_node.count == table->list.count);
    return table->list.count;
}

void member_table_free(struct member_table *table)
{
    deque_free(&table->list, member_free);
    buffer_free(&table->vacancies);
    map_free(&table->by_node, NULL);
}
