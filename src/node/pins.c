#include "node/pins.h"

#include "wire/blobs.h"
#include "wire/proto.h"

#include <stdlib.h>

struct deferred {
    uint64_t writes;
    struct fetch *fetch; /* or else */
    Wire__Result *result;
};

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

static void defer(struct pins *pins, struct deferred fields)
{
    struct deferred *deferred = alloc_zeroed(1, sizeof *deferred);
    *deferred = fields;
    deque_push_back(&pins->deferred, deferred);
}

void pins_defer_result(struct pins *pins, uint64_t writes, const Wire__Result *result)
{
    defer(pins, (struct deferred){writes, .result = proto_copy(result)});
}

void pins_defer_fetch(struct pins *pins, uint64_t writes, struct fetch *fetch)
{
    defer(pins, (struct deferred){writes, .fetch = fetch});
}

static void deferred_free(void *pointer)
{
    proto_free(((struct deferred *)pointer)->result);
    free(pointer);
}

void pins_expire(struct pins *pins, uint64_t committed)
{
    while (pins->deferred.count) {
        const struct deferred *oldest = deque_at(&pins->deferred, 0);
        if (oldest->writes > committed)
            return;
        if (oldest->fetch)
            courier_release(oldest->fetch);
        else
            pins_release(pins->store, oldest->result);
        deferred_free(deque_pop_front(&pins->deferred));
    }
}

void pins_free(struct pins *pins)
{
    deque_free(&pins->deferred, deferred_free);
}
