#include "host/idle/own_usage.h"

#include <unistd.h>

enum { OURS = 1, STRANGER };

/* A stranger never becomes our descendant, so each is read once. */
static bool recall_stranger(const void *earlier, pid_t pid, struct process *process)
{
    const struct process *known = process_table_find(earlier, pid);
    if (!known || known->mark != STRANGER)
        return false;
    *process = *known;
    return true;
}

void tally_update(struct tally *tally)
{
    struct process_table table;
    process_table_reread(&table, recall_stranger, &tally->table);
    const pid_t self = getpid();
    for (size_t i = 0; i < table.count; i++) {
        if (table.items[i].pid == self)
            table.items[i].mark = OURS;
        else if (table.items[i].parent == 0)
            table.items[i].mark = STRANGER;
    }
    process_table_inherit_marks(&table);
    tally->cpu_ticks = 0;
    for (size_t i = 0; i < table.count; i++)
        tally->cpu_ticks += table.items[i].mark == OURS ? table.items[i].cpu_ticks : 0;
    process_table_free(&tally->table);
    tally->table = table;
}

bool tally_has_terminal(const struct tally *tally, dev_t terminal)
{
    const struct process *self = process_table_find(&tally->table, getpid());
    if (!terminal || (self && self->terminal == terminal))
        return false;
    for (size_t i = 0; i < tally->table.count; i++)
        if (tally->table.items[i].mark == OURS && tally->table.items[i].terminal == terminal)
            return true;
    return false;
}

void tally_free(struct tally *tally)
{
    process_table_free(&tally->table);
}
