#include "api/api.h"
#include "client/lock/lock_thread.h"
#include "wire/proto.h"

#include <muster/lock.h>
#include <stdlib.h>

struct muster_lock {
    struct liaison *liaison;
    Wire__Reply *held;
};

muster_lock *muster_lock_take(const char *name, uint32_t seats, double seconds)
{
    const Wire__Plea plea = liaison_lock_plea(name, seats);
    struct liaison *liaison = liaison_open(false, NULL, api_error());
    Wire__Reply *held =
        liaison ? liaison_ask(liaison, &plea, liaison_timeout_ms(seconds), NULL, api_error())
                : NULL;
    if (!held) {
        liaison_close(liaison);
        return NULL;
    }
    muster_lock *lock = alloc_zeroed(1, sizeof *lock);
    *lock = (muster_lock){liaison, held};
    return lock;
}

uint64_t muster_lock_fence(const muster_lock *lock)
{
    return lock->held->fence;
}

uint32_t muster_lock_seat(const muster_lock *lock)
{
    return lock->held->seat;
}

bool muster_lock_is_held(const muster_lock *lock)
{
    return lock && liaison_holds(lock->liaison);
}

int muster_lock_release(muster_lock *lock)
{
    if (!lock)
        return -1;
    const bool held = muster_lock_is_held(lock) || fail(api_error(), "the lease was lost");
    liaison_close(lock->liaison);
    proto_free(lock->held);
    free(lock);
    return held ? 0 : -1;
}
