#include "sim/cluster/offer.h"

#include "wire/proto.h"

#include <sys/param.h>

Wire__Offer *offer_new(uint64_t job, uint64_t last_task, uint64_t most, uint64_t total)
{
    Wire__Offer *offer = proto_new(&wire__offer__descriptor);
    offer->job = job;
    offer->n_tasks = MIN(most, total - last_task);
    offer->seal = last_task + offer->n_tasks == total;
    offer->total = offer->seal ? total : 0;
    offer->tasks = alloc_zeroed(offer->n_tasks, sizeof(Wire__Task *));
    for (size_t i = 0; i < offer->n_tasks; i++) {
        Wire__Task *task = offer->tasks[i] = proto_new(&wire__task__descriptor);
        task->id = task->seq = last_task + 1 + i;
        task->attempt = 1;
    }
    return offer;
}
