#include "core/coordinator/duplicate_workers.h"

#include "wire/proto.h"

/* One Hello of a dead process may still be under way, so only a second proves that it lives. */
enum { PROOF_OF_LIFE = 2 };

struct rival {
    uint64_t incarnation;
    uint64_t outlived; /* times that the incumbent has said Hello since this one first did */
};

static struct rival *list_of(const struct rivals *rivals, size_t *count)
{
    *count = rivals->known.size / sizeof(struct rival);
    return (struct rival *)(void *)rivals->known.data;
}

bool rivals_hear(struct rivals *rivals, const Wire__Hello *hello)
{
    rivals_unlink(rivals);
    rivals->on_circuit = true;
    size_t count, index = 0;
    struct rival *list = list_of(rivals, &count);
    while (index < count && list[index].incarnation != hello->incarnation)
        index++;
    const struct rival newcomer = {.incarnation = hello->incarnation};
    if (index < count && list[index].outlived >= PROOF_OF_LIFE)
        return false;
    if (index == RIVALS_MAX)
        list[hello->incarnation % RIVALS_MAX] = newcomer;
    else if (index == count)
        buffer_add(&rivals->known, &newcomer, sizeof newcomer);
    rivals->waiting = proto_copy(hello);
    return true;
}

void rivals_update(struct rivals *rivals, const Wire__Hello *hello)
{
    if (!rivals->waiting)
        return;
    proto_free(rivals->waiting);
    rivals->waiting = proto_copy(hello);
    rivals->waiting->update = false;
}

void rivals_hear_incumbent(struct rivals *rivals)
{
    rivals_unlink(rivals);
    size_t count;
    struct rival *list = list_of(rivals, &count);
    for (size_t i = 0; i < count; i++)
        list[i].outlived++;
}

void rivals_unlink(struct rivals *rivals)
{
    proto_free(rivals->waiting);
    rivals->waiting = NULL;
    rivals->on_circuit = false;
}

void rivals_clear(struct rivals *rivals)
{
    rivals_unlink(rivals);
    buffer_free(&rivals->known);
}
