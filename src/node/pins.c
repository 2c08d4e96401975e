#include "node/pins.h"

#include "wire/blobs.h"

/* Takes the list. Returns whether the store has them all. */
static bool visit(struct store *store, struct deque blobs,
                  void (*action)(struct store *, const struct blob *))
{
    bool present = true;
    for (const Wire__Blob *wire; (wire = deque_pop_front(&blobs));) {
        struct blob blob;
        const bool valid = blob_from_wire(&blob, wire);
        if (valid)
            action(store, &blob);
        present = present && valid && store_has(store, &blob);
    }
    deque_free(&blobs, NULL);
    return present;
}

static struct deque list_of(const Wire__Result *result)
{
    struct deque blobs = {0};
    blobs_of_result(result, &blobs);
    return blobs;
}

bool pins_take(struct store *store, const Wire__Result *result)
{
    if (visit(store, list_of(result), store_pin))
        return true;
    pins_release(store, result);
    return false;
}

void pins_release(struct store *store, const Wire__Result *result)
{
    visit(store, list_of(result), store_unpin);
}

void pins_release_task(struct store *store, const Wire__Task *task)
{
    struct deque blobs = {0};
    blobs_of_task(task, &blobs);
    visit(store, blobs, store_unpin);
}
