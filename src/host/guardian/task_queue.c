/* From an order to a thread that keeps it. Short tasks are sent ahead and wait here for a lane,
 * so that a slot goes from one to the next without a word to the node. */
#include "base/alloc.h"
#include "host/guardian/guardian_task.h"
#include "wire/proto.h"

#include <stdlib.h>

void ward_free(struct ward *ward)
{
    proto_free(ward->order);
    proto_free(ward->kill);
    free(ward);
}

static void retire(struct wards *wards, struct ward *ward)
{
    map_take(&wards->active, ward->order->id);
    map_take(&wards->lanes, ward->lane);
    wards->asides -= ward->order->aside != 0;
    ward_free(ward);
    pthread_cond_broadcast(&wards->progress);
}

/* The next queued ward, if it has a lane now. */
static struct ward *take_queued(struct wards *wards)
{
    struct ward *ward = wards->queued.count ? deque_at(&wards->queued, 0) : NULL;
    if (!ward || wards->ending || wards->paused ||
        wards->active.count - wards->asides >= ward->order->lanes)
        return NULL;
    deque_pop_front(&wards->queued);
    for (ward->lane = 1; map_get(&wards->lanes, ward->lane);)
        ward->lane++;
    map_put(&wards->lanes, ward->lane, ward);
    map_put(&wards->active, ward->order->id, ward);
    return ward;
}

static void run_lane(struct wards *wards, struct ward *ward, struct keeper *keeper)
{
    wards->idle_keepers--;
    for (; ward; ward = take_queued(wards)) {
        pthread_mutex_unlock(&wards->lock);
        const bool had_room = ward_run(wards, ward, keeper);
        pthread_mutex_lock(&wards->lock);
        retire(wards, ward);
        if (!had_room) {
            wards->refusals++;
            pthread_cond_broadcast(&wards->work_for_keepers);
        }
    }
    wards->idle_keepers++;
    if (!keeper->mail.frames.size)
        return;
    pthread_mutex_unlock(&wards->lock);
    ward_send_mail(wards, &keeper->mail);
    pthread_mutex_lock(&wards->lock);
}

/* Threads count against the limit on processes, so idle ones leave once a start is refused.
 * A parent stays, or the reaper would inherit its child and take the exit status. */
static void *keep(void *argument)
{
    struct wards *wards = argument;
    pthread_mutex_lock(&wards->lock);
    const uint64_t earlier_refusals = wards->refusals;
    struct keeper keeper = {0};
    while (wards->admitted.count || wards->refusals == earlier_refusals || keeper.has_called) {
        if (wards->admitted.count)
            run_lane(wards, deque_pop_front(&wards->admitted), &keeper);
        else
            pthread_cond_wait(&wards->work_for_keepers, &wards->lock);
    }
    wards->idle_keepers--;
    pthread_mutex_unlock(&wards->lock);
    alarm_close(&keeper.alarm);
    return NULL;
}

static void hand_to_keeper(struct wards *wards, struct ward *ward)
{
    if (wards->idle_keepers == wards->admitted.count) {
        if (!ward_start_thread(wards, keep)) {
            ward_report_unstarted(wards, ward,
                                  "cannot start a thread: the limit on processes is reached");
            retire(wards, ward);
            return;
        }
        wards->idle_keepers++;
    }
    deque_push_back(&wards->admitted, ward);
    pthread_cond_signal(&wards->work_for_keepers);
}

void ward_admit(struct wards *wards)
{
    for (struct ward *ward; (ward = take_queued(wards));)
        hand_to_keeper(wards, ward);
}

void ward_accept(struct wards *wards, Wire__Order *order)
{
    struct ward *ward = alloc_zeroed(1, sizeof *ward);
    ward->order = order;
    ward->lease_end_ms = order->lease_end_ms;
    if (order->lanes) {
        deque_push_back(&wards->queued, ward);
    } else {
        map_put(&wards->active, order->id, ward);
        wards->asides += order->aside != 0;
        hand_to_keeper(wards, ward);
    }
}

void ward_doom(struct wards *wards, Wire__Order *order)
{
    struct ward *ward = map_get(&wards->active, order->id);
    if (ward && !ward->kill && order->kind == WIRE__ORDER__KIND__KILL) {
        ward->kill = order;
        pthread_cond_signal(&wards->work_for_reaper);
        return;
    }
    struct ward *rider = map_get(&wards->riders, order->id);
    if (rider && (!rider->kill || order->kind == WIRE__ORDER__KIND__KILL)) {
        proto_free(rider->kill);
        rider->kill = order;
        return;
    }
    for (size_t i = 0; !ward && i < wards->queued.count; i++) {
        struct ward *queued = deque_at(&wards->queued, i);
        if (queued->order->id == order->id) {
            deque_remove(&wards->queued, queued);
            ward_report_unstarted(wards, queued, NULL);
            ward_free(queued);
            break;
        }
    }
    proto_free(order);
}
