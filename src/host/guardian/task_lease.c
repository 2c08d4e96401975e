/* Keeps a task that holds a lock from outliving its lease. The node renews the lease, but may be
 * stopped or stuck when that runs out, so the guardian has the deadline too. */
#include "host/clock.h"
#include "host/guardian/guardian_task.h"
#include "wire/proto.h"

#include <signal.h>

bool ward_lease_is_over(const struct ward *ward)
{
    return ward->lease_end_ms && clock_boot_ms() >= ward->lease_end_ms;
}

bool ward_lease_enforce(struct wards *wards)
{
    bool running = false;
    size_t cursor = 0;
    for (struct ward *ward; (ward = map_next(&wards->active, &cursor));) {
        if (ward->pid && ward_lease_is_over(ward)) {
            ward->lease_end_ms = 0;
            ward_terminate(wards, ward);
        }
        running = running || (ward->lease_end_ms && ward->lease_end_ms != UINT64_MAX);
    }
    return running;
}

void ward_lease_renew(struct wards *wards, const Wire__Order *order)
{
    struct ward *ward = map_get(&wards->active, order->id);
    if (ward && ward->lease_end_ms)
        ward->lease_end_ms = order->lease_end_ms;
}

static struct ward *next_holder(const struct wards *wards, size_t *cursor)
{
    struct ward *ward;
    while ((ward = map_next(&wards->active, cursor)) && !ward->order->lease_end_ms) {
    }
    return ward;
}

void ward_lease_expire_all(struct wards *wards)
{
    size_t cursor = 0;
    for (struct ward *ward; (ward = next_holder(wards, &cursor));)
        ward->lease_end_ms = 1;
    pthread_cond_signal(&wards->work_for_reaper);
    while (next_holder(wards, &(size_t){0}))
        pthread_cond_wait(&wards->progress, &wards->lock);
    proto_pack_frame(&(Wire__Report)WIRE__REPORT__INIT, &wards->unstarted.frames);
}

/* They get no grace, since others wait for their locks. */
void ward_lease_kill_holders(struct wards *wards)
{
    size_t cursor = 0;
    for (const struct ward *ward; (ward = next_holder(wards, &cursor));)
        if (ward->pid)
            kill(-ward->pid, SIGKILL);
}
