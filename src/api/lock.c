/* The locks of libmuster. Each lock has a thread of its own, which renews it while it is held. */
#include "api/api.h"
#include "client/lock/lock_thread.h"
#include "wire/proto.h"

#include <muster/lock.h>
#include <stdlib.h>

struct muster_lock {
    struct lock_thread *lock_thread;
    Wire__Reply *held;
};

muster_lock *muster_lock_take(const char *name, uint32_t seats, double seconds)
{
    const Wire__LockRequest lock_request = lock_thread_lock_request(name, seats);
    struct lock_thread *lock_thread = lock_thread_open(false, NULL, api_error());
    Wire__Reply *held = lock_thread
                            ? lock_thread_ask(lock_thread, &lock_request,
                                              lock_thread_timeout_ms(seconds), NULL, api_error())
                            : NULL;
    if (!held) {
        lock_thread_close(lock_thread);
        return NULL;
    }
    muster_lock *lock = alloc_zeroed(1, sizeof *lock);
    *lock = (muster_lock){lock_thread, held};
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
    return lock && lock_thread_holds(lock->lock_thread);
}

int muster_lock_release(muster_lock *lock)
{
    if (!lock)
        return -1;
    const bool held = muster_lock_is_held(lock) || fail(api_error(), "the lease was lost");
    lock_thread_close(lock->lock_thread);
    proto_free(lock->held);
    free(lock);
    return held ? 0 : -1;
}
