#include "protocol/message/service.h"

#include "protocol/vote_groups.h"

#include <stdlib.h>
#include <string.h>

struct replica {
    struct call call;
    struct service *service;
    struct messaging_region regions[MESSAGING_MAX_REGIONS];
    struct buffer stage; /* how far each region was written, and then the writable regions */
    Wire__Output output;
    Wire__Result answer;
    struct vote vote;
};

struct service {
    enum messaging_status status;
    struct buffer inputs; /* the regions that no replica may write */
    struct vote_groups vote_groups;
    const struct replica *winner;
    size_t lead;
    size_t failures;
    size_t running;
    bool released;
    size_t count;
    struct replica replicas[];
};

static void free_if_over(struct service *service)
{
    if (service->running || !service->released)
        return;
    for (size_t i = 0; i < service->count; i++)
        buffer_free(&service->replicas[i].stage);
    buffer_free(&service->inputs);
    deque_free(&service->vote_groups.votes, NULL);
    free(service);
}

/* The answer takes the form of a task's, and is sorted as the pool sorts those. */
static void cast(struct service *service, struct replica *replica)
{
    for (size_t i = 0; i < replica->call.count; i++)
        memcpy(replica->stage.data + i * sizeof(size_t), &replica->regions[i].moved,
               sizeof(size_t));
    replica->output = (Wire__Output)WIRE__OUTPUT__INIT;
    replica->output.data =
        (ProtobufCBinaryData){replica->stage.size, (uint8_t *)replica->stage.data};
    replica->answer = (Wire__Result)WIRE__RESULT__INIT;
    replica->answer.exit_code = replica->call.op.status;
    replica->answer.out = replica->call.op.status == MESSAGING_OK ? &replica->output : NULL;
    replica->vote.result = &replica->answer;
    const size_t size = vote_groups_join(&service->vote_groups, &replica->vote);
    if (size > service->lead) {
        service->lead = size;
        service->winner = replica;
    }
}

static void decide(struct service *service, struct replica *replica)
{
    const enum messaging_status status = replica->call.op.status;
    const size_t quorum = service->count / 2 + 1;
    if (status == MESSAGING_OK || status == MESSAGING_REFUSED)
        cast(service, replica);
    else
        service->failures++;
    if (service->lead >= quorum)
        service->status = service->winner->call.op.status;
    else if (service->count - service->failures < quorum)
        service->status = status;
    else if (service->lead + service->running < quorum)
        service->status = MESSAGING_SPLIT;
}

static void on_answered(struct messaging *messaging, void *owner)
{
    (void)messaging;
    struct replica *replica = owner;
    struct service *service = replica->service;
    service->running--;
    if (service->status == MESSAGING_PENDING)
        decide(service, replica);
    free_if_over(service);
}

/* Appends those regions that are writable, or those that are not, and points copies at them. */
static void copy_regions(const struct messaging_region *regions, size_t count, unsigned writable,
                         struct buffer *bytes, struct messaging_region *copies)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += (regions[i].rights & MESSAGING_WRITE) == writable ? regions[i].size : 0;
    buffer_reserve(bytes, total);
    for (size_t i = 0; i < count; i++) {
        if ((regions[i].rights & MESSAGING_WRITE) != writable)
            continue;
        copies[i] = (struct messaging_region){bytes->data + bytes->size, regions[i].size,
                                              regions[i].rights, 0};
        if (regions[i].size)
            buffer_add(bytes, regions[i].bytes, regions[i].size);
    }
}

struct service *service_start(struct messaging *messaging, const struct messaging_address *replicas,
                              size_t replica_count, const struct messaging_region *regions,
                              size_t count, uint64_t deadline_ms)
{
    struct service *service =
        alloc_zeroed(1, sizeof *service + replica_count * sizeof(struct replica));
    service->status = MESSAGING_PENDING;
    service->count = service->running = replica_count;
    struct messaging_region inputs[MESSAGING_MAX_REGIONS] = {0};
    copy_regions(regions, count, 0, &service->inputs, inputs);
    for (size_t i = 0; i < replica_count; i++) {
        struct replica *replica = &service->replicas[i];
        replica->service = service;
        memcpy(replica->regions, inputs, sizeof inputs);
        buffer_add(&replica->stage, (size_t[MESSAGING_MAX_REGIONS]){0}, count * sizeof(size_t));
        copy_regions(regions, count, MESSAGING_WRITE, &replica->stage, replica->regions);
        replica->call = (struct call){.op = {.then = on_answered, .owner = replica},
                                      .to = replicas[i],
                                      .regions = replica->regions,
                                      .count = (uint32_t)count};
        call_begin(messaging, &replica->call, deadline_ms);
    }
    return service;
}

enum messaging_status service_status(const struct service *service)
{
    return service->status;
}

void service_commit(const struct service *service, struct messaging_region *regions)
{
    for (size_t i = 0; i < service->winner->call.count; i++) {
        const struct messaging_region *staged = &service->winner->regions[i];
        regions[i].moved = staged->moved;
        if (staged->moved)
            memcpy(regions[i].bytes, staged->bytes, staged->moved);
    }
}

void service_release(struct service *service)
{
    service->released = true;
    free_if_over(service);
}
