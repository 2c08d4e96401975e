#include "node/replica/replica_room.h"

#include "host/clock.h"
#include "ledger/sql.h"
#include "node/coordinator/reserve.h"

#include <signal.h>

enum { WAIT_MS = 200 };

/* The thread that reads signals may be waiting for this one. */
static bool is_told_to_stop(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGTERM) || sigismember(&pending, SIGINT));
}

static bool find_room(void *context)
{
    struct replica_room *room = context;
    /* A check takes all the room that there is, for a moment. */
    const bool was_checking = pthread_mutex_trylock(&room->lock) != 0;
    if (was_checking)
        pthread_mutex_lock(&room->lock);
    room->is_short = room->is_short || !was_checking;
    const bool found = was_checking || reserve_release(room->reserve);
    pthread_mutex_unlock(&room->lock);
    if (!found && !atomic_exchange(&room->waits, true))
        room->note(room->context, "the disk is full and the reserve is used up, so this "
                                  "coordinator answers nothing until there is room");
    if (!found)
        clock_sleep_ms(WAIT_MS);
    return found || !(room->gives_up || is_told_to_stop());
}

void replica_room_cover(struct replica_room *room)
{
    sql_on_lack_of_room(room ? find_room : NULL, room);
}

void replica_room_check(struct replica_room *room)
{
    pthread_mutex_lock(&room->lock);
    room->is_short = !reserve_fill(room->reserve, &(struct error){0});
    room->waits = room->waits && room->is_short;
    pthread_mutex_unlock(&room->lock);
}
