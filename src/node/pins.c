#include "node/pins.h"

#include "wire/blobs.h"

/* Returns whether the store has them all. */
static bool visit(struct store *store, const Wire__Result *result,
                  void (*action)(struct store *, const struct blob *))
{
    struct deque blobs = {0};
    blobs_of_result(result, &blobs);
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

bool pins_take(struct store *store, const Wire__Result *result)
{
    if (visit(store, result, store_pin))
        return true;
    pins_release(store, result);
    return false;
}

void pins_release(struct store *store, const Wire__Result *result)
{
    visit(store, result, store_unpin);
}
