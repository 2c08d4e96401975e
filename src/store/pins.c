#include "store/pins.h"

#include "wire/blobs.h"
#include "wire/proto.h"

#include <stdlib.h>

struct deferred {
    uint64_t writes;
    struct fetch *fetch; /* or else */
    Wire__Result *result;
};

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
            blob_transfer_release(oldest->fetch);
        else
            pins_release(pins->store, oldest->result);
        deferred_free(deque_pop_front(&pins->deferred));
    }
}

void pins_free(struct pins *pins)
{
    deque_free(&pins->deferred, deferred_free);
}
