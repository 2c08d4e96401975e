#include "core/coordinator/duplicate_workers.h"

#include "wire/proto.h"

/* One Hello of a dead process may still be under way, so only a second proves that it lives. */
enum { PROOF_OF_LIFE = 2 };

struct duplicate {
    uint64_t incarnation;
    uint64_t outlived; /* times that the incumbent has said Hello since this one first did */
};

static struct duplicate *list_of(const struct duplicate_workers *duplicate_workers, size_t *count)
{
    *count = duplicate_workers->known.size / sizeof(struct duplicate);
    return (struct duplicate *)(void *)duplicate_workers->known.data;
}

bool duplicate_workers_hear(struct duplicate_workers *duplicate_workers, const Wire__Hello *hello)
{
    duplicate_workers_unlink(duplicate_workers);
    duplicate_workers->on_circuit = true;
    size_t count, index = 0;
    struct duplicate *list = list_of(duplicate_workers, &count);
    while (index < count && list[index].incarnation != hello->incarnation)
        index++;
    const struct duplicate newcomer = {.incarnation = hello->incarnation};
    if (index < count && list[index].outlived >= PROOF_OF_LIFE)
        return false;
    if (index == DUPLICATE_WORKERS_MAX)
        list[hello->incarnation % DUPLICATE_WORKERS_MAX] = newcomer;
    else if (index == count)
        buffer_add(&duplicate_workers->known, &newcomer, sizeof newcomer);
    duplicate_workers->waiting = proto_copy(hello);
    return true;
}

void duplicate_workers_update(struct duplicate_workers *duplicate_workers, const Wire__Hello *hello)
{
    if (!duplicate_workers->waiting)
        return;
    proto_free(duplicate_workers->waiting);
    duplicate_workers->waiting = proto_copy(hello);
    duplicate_workers->waiting->update = false;
}

void duplicate_workers_hear_incumbent(struct duplicate_workers *duplicate_workers)
{
    duplicate_workers_unlink(duplicate_workers);
    size_t count;
    struct duplicate *list = list_of(duplicate_workers, &count);
    for (size_t i = 0; i < count; i++)
        list[i].outlived++;
}

void duplicate_workers_unlink(struct duplicate_workers *duplicate_workers)
{
    proto_free(duplicate_workers->waiting);
    duplicate_workers->waiting = NULL;
    duplicate_workers->on_circuit = false;
}

void duplicate_workers_clear(struct duplicate_workers *duplicate_workers)
{
    duplicate_workers_unlink(duplicate_workers);
    buffer_free(&duplicate_workers->known);
}
