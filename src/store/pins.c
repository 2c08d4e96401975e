#include "store/pins.h"

#include "wire/blobs.h"

/* Takes the list. */
static void visit(struct store *store, struct deque blobs,
                  void (*action)(struct store *, const struct blob *))
{
    for (const Wire__Blob *wire; (wire = deque_pop_front(&blobs));) {
        struct blob blob;
        if (blob_from_wire(&blob, wire))
            action(store, &blob);
    }
    deque_free(&blobs, NULL);
}

static struct deque list_of(const Wire__Result *result)
{
    struct deque blobs = {0};
    blobs_of_result(result, &blobs);
    return blobs;
}

void pins_hold(struct store *store, const Wire__Result *result)
{
    visit(store, list_of(result), store_pin);
}

bool pins_take(struct store *store, const Wire__Result *result)
{
    pins_hold(store, result);
    struct deque blobs = list_of(result);
    bool present = true;
    for (size_t i = 0; present && i < blobs.count; i++) {
        struct blob blob;
        present = blob_from_wire(&blob, deque_at(&blobs, i)) && store_has(store, &blob);
    }
    deque_free(&blobs, NULL);
    if (!present)
        pins_release(store, result);
    return present;
}

void pins_release(struct store *store, const Wire__Result *result)
{
    visit(store, list_of(result), store_unpin);
}

void pins_hold_task(struct store *store, const Wire__Task *task)
{
    struct deque blobs = {0};
    blobs_of_task(task, &blobs);
    visit(store, blobs, store_pin);
}

void pins_release_task(struct store *store, const Wire__Task *task)
{
    struct deque blobs = {0};
    blobs_of_task(task, &blobs);
    visit(store, blobs, store_unpin);
}
