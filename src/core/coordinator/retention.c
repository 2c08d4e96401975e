#include "core/coordinator/retention.h"

#include "wire/proto.h"

#include <assert.h>
#include <stdlib.h>

struct deferred {
    uint64_t writes;
    struct effect effect;
    Wire__Result *result; /* the effect's, if it has one */
};

static void deferred_free(void *pointer)
{
    proto_free(((struct deferred *)pointer)->result);
    free(pointer);
}

void retention_committed(struct retention *retention, struct outbox *outbox)
{
    while (retention->deferred.count) {
        struct deferred *oldest = deque_at(&retention->deferred, 0);
        if (oldest->writes > outbox->committed)
            return;
        effects_add_borrowed(&outbox->effects, &oldest->effect);
        if (oldest->result)
            effects_adopt(&outbox->effects, oldest->result);
        free(deque_pop_front(&retention->deferred));
    }
}

/* Takes ownership of the result, which may be NULL. */
static void defer(struct retention *retention, struct outbox *outbox, struct effect effect,
                  Wire__Result *result)
{
    struct deferred *deferred = alloc_zeroed(1, sizeof *deferred);
    *deferred = (struct deferred){outbox->writes, effect, result};
    deque_push_back(&retention->deferred, deferred);
    retention_committed(retention, outbox);
}

void retention_pin(struct outbox *outbox, const Wire__Result *result)
{
    outbox_emit(outbox, &(struct effect){EFFECT_PIN, .result = result});
}

void retention_unpin(struct retention *retention, struct outbox *outbox, const Wire__Result *result)
{
    Wire__Result *copy = proto_copy(result);
    defer(retention, outbox, (struct effect){EFFECT_UNPIN, .result = copy}, copy);
}

void retention_drop_pins(struct retention *retention, struct outbox *outbox, uint64_t pins)
{
    assert(pins);
    defer(retention, outbox, (struct effect){EFFECT_DROP_PINS, .pins = pins}, NULL);
}

void retention_spend(struct retention *retention, struct outbox *outbox, uint64_t bytes)
{
    retention->spent_bytes += bytes;
    if (retention->spent_bytes < RETENTION_SWEEP_BYTES)
        return;
    retention->spent_bytes = 0;
    defer(retention, outbox, (struct effect){.kind = EFFECT_SWEEP}, NULL);
}

void retention_free(struct retention *retention)
{
    deque_free(&retention->deferred, deferred_free);
}
