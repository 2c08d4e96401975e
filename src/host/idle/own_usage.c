#include "host/idle/own_usage.h"

#include "base/alloc.h"

#include <unistd.h>

enum { OURS = 1, FOREIGN };

/* A foreign process never becomes our descendant, so each is read once. */
static bool recall_foreign(const void *earlier, pid_t pid, struct process *process)
{
    const struct process *known = process_table_find(earlier, pid);
    if (!known || known->mark != FOREIGN)
        return false;
    *process = *known;
    return true;
}

void own_usage_update(struct own_usage *own_usage)
{
    struct process_table table;
    process_table_reread(&table, recall_foreign, &own_usage->table);
    const pid_t self = getpid();
    for (size_t i = 0; i < table.count; i++) {
        if (table.items[i].pid == self)
            table.items[i].mark = OURS;
        else if (table.items[i].parent == 0)
            table.items[i].mark = FOREIGN;
    }
    process_table_inherit_marks(&table);
    own_usage->cpu_ticks = 0;
    for (size_t i = 0; i < table.count; i++)
        own_usage->cpu_ticks += table.items[i].mark == OURS ? table.items[i].cpu_ticks : 0;
    process_table_free(&own_usage->table);
    own_usage->table = table;
}

bool own_usage_has_terminal(const struct own_usage *own_usage, dev_t terminal)
{
    const struct process *self = process_table_find(&own_usage->table, getpid());
    if (!terminal || (self && self->terminal == terminal))
        return false;
    for (size_t i = 0; i < own_usage->table.count; i++)
        if (own_usage->table.items[i].mark == OURS &&
            own_usage->table.items[i].terminal == terminal)
            return true;
    return false;
}

struct process_table own_usage_copy_descendants(const struct own_usage *own_usage)
{
    struct process_table copy = {alloc_zeroed(own_usage->table.count, sizeof *copy.items), 0};
    for (size_t i = 0; i < own_usage->table.count; i++) {
        if (own_usage->table.items[i].mark != OURS)
            continue;
        copy.items[copy.count] = own_usage->table.items[i];
        copy.items[copy.count++].mark = 0;
    }
    return copy;
}

void own_usage_free(struct own_usage *own_usage)
{
    process_table_free(&own_usage->table);
}
