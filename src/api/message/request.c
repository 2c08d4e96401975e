/* Implements the calls that go on while the program computes: sends and receives that do not
 * wait, and requests to replicated services. */
#include "api/message/group.h"
#include "protocol/message/service.h"

#include <stdlib.h>
#include <xxhash.h>

struct muster_request {
    muster_group *group;
    enum { POSTING, EXPECTING, ASKING } kind;
    void **holder; /* gets the buffer back; NULL for a copy */
    struct messaging_region region;
    uint64_t hash; /* of a posted buffer, under --check */
    struct call call;
    struct receive_op receive_op;
    size_t *size;
    struct service *service;
    struct muster_region *parameters;
    size_t count;
};

void request_free(void *pointer)
{
    muster_request *request = pointer;
    if (request->service)
        service_release(request->service);
    if (!request->holder)
        free(request->region.bytes);
    free(request);
}

static enum messaging_status status_of(const muster_request *request)
{
    return request->kind == POSTING     ? request->call.op.status
           : request->kind == EXPECTING ? request->receive_op.op.status
                                        : service_status(request->service);
}

static muster_request *register_request(muster_request fields)
{
    muster_request *request = alloc_resize(NULL, 1, sizeof *request);
    *request = fields;
    map_put(&request->group->requests, (uintptr_t)request, request);
    return request;
}

static bool has_departed(const void *subject)
{
    const struct call *call = subject;
    return call->departed || call->op.status != MESSAGING_PENDING;
}

static muster_request *start_posting(muster_request fields, struct muster_address to,
                                     uint32_t timeout_ms)
{
    struct member_threads *member_threads = &fields.group->member_threads;
    const uint64_t deadline_ms = member_threads_enter(member_threads, timeout_ms);
    muster_request *request = register_request(fields);
    request->call =
        (struct call){.to = {to.member, to.port}, .regions = &request->region, .count = 1};
    call_begin(&member_threads->messaging, &request->call, deadline_ms);
    member_threads_wait(member_threads, has_departed, &request->call, MESSAGING_NEVER, 0);
    member_threads_leave(member_threads);
    return request;
}

static bool check_buffer(void *const *buffer)
{
    return (buffer && *buffer) ||
           fail(api_error(), "there is no buffer: it may still be with an earlier request");
}

muster_request *muster_post(muster_group *group, struct muster_address to, void **buffer,
                            size_t size, uint32_t timeout_ms)
{
    if (!group_check_address(group, to) || !check_buffer(buffer))
        return NULL;
    const muster_request fields = {.group = group,
                                   .holder = buffer,
                                   .region = {*buffer, size, MESSAGING_READ, 0},
                                   .hash = group->check ? XXH3_64bits(*buffer, size) : 0};
    *buffer = NULL;
    return start_posting(fields, to, timeout_ms);
}

muster_request *muster_post_copy(muster_group *group, struct muster_address to, const void *bytes,
                                 size_t size, uint32_t timeout_ms)
{
    struct messaging_region region;
    if (!group_check_address(group, to) ||
        !group_copy_regions(&(struct muster_region){(void *)bytes, size, MUSTER_READ, 0}, 1,
                            &region))
        return NULL;
    region.bytes = alloc_bytes(size ? bytes : "", size);
    return start_posting((muster_request){.group = group, .region = region}, to, timeout_ms);
}

muster_request *muster_expect(muster_port *port, void **buffer, size_t *size, uint32_t timeout_ms)
{
    if (!check_buffer(buffer))
        return NULL;
    struct member_threads *member_threads = &port->group->member_threads;
    const uint64_t deadline_ms = member_threads_enter(member_threads, timeout_ms);
    muster_request *request = register_request((muster_request){
        .group = port->group, .kind = EXPECTING, .holder = buffer, .region.bytes = *buffer});
    request->size = size;
    request->receive_op = (struct receive_op){.port = port->port,
                                              .from = MESSAGING_ANYONE,
                                              .pulls = true,
                                              .bytes = *buffer,
                                              .size = *size};
    *buffer = NULL;
    receive_op_start(&member_threads->messaging, &request->receive_op, deadline_ms);
    member_threads_leave(member_threads);
    return request;
}

static bool check_replicas(const muster_group *group, const struct muster_address *replicas,
                           size_t count, struct messaging_address *copies)
{
    if (count < 1 || count > MUSTER_MAX_REPLICAS)
        return fail(api_error(), "a request goes to from 1 to %d replicas", MUSTER_MAX_REPLICAS);
    for (size_t i = 0; i < count; i++) {
        if (!group_check_address(group, replicas[i]))
            return false;
        for (size_t k = 0; k < i; k++)
            if (replicas[k].member == replicas[i].member && replicas[k].port == replicas[i].port)
                return fail(api_error(), "a replica is listed twice, and would vote twice");
        copies[i] = (struct messaging_address){replicas[i].member, replicas[i].port};
    }
    return true;
}

muster_request *muster_ask(muster_group *group, const struct muster_address *replicas,
                           size_t replica_count, struct muster_region *regions, size_t count,
                           uint32_t timeout_ms)
{
    struct messaging_address addresses[MUSTER_MAX_REPLICAS];
    struct messaging_region copies[MESSAGING_MAX_REGIONS];
    if (!check_replicas(group, replicas, replica_count, addresses) ||
        !group_copy_regions(regions, count, copies))
        return NULL;
    const uint64_t deadline_ms = member_threads_enter(&group->member_threads, timeout_ms);
    muster_request *request = register_request(
        (muster_request){.group = group, .kind = ASKING, .parameters = regions, .count = count});
    request->service = service_start(&group->member_threads.messaging, addresses, replica_count,
                                     copies, count, deadline_ms);
    member_threads_leave(&group->member_threads);
    return request;
}

struct choice {
    muster_request *const *requests;
    size_t count;
};

static size_t first_ended(const struct choice *choice)
{
    size_t i = 0;
    while (i < choice->count &&
           (!choice->requests[i] || status_of(choice->requests[i]) == MESSAGING_PENDING))
        i++;
    return i;
}

static bool any_has_ended(const void *subject)
{
    return first_ended(subject) < ((const struct choice *)subject)->count;
}

int muster_wait_any(muster_request *const *requests, size_t count, uint32_t timeout_ms)
{
    muster_group *group = NULL;
    for (size_t i = 0; i < count; i++) {
        if (requests[i] && group && requests[i]->group != group)
            return group_reject("the requests belong to different groups");
        group = requests[i] ? requests[i]->group : group;
    }
    if (!group)
        return group_reject("there is no request to wait for");
    const struct choice choice = {requests, count};
    member_threads_wait(&group->member_threads, any_has_ended, &choice,
                        member_threads_enter(&group->member_threads, timeout_ms), 0);
    const size_t index = first_ended(&choice);
    member_threads_leave(&group->member_threads);
    return index < count ? (int)index : group_report(MESSAGING_TIMEOUT, "wait", MESSAGING_ANYONE);
}

static void commit(const muster_request *request)
{
    struct messaging_region regions[MESSAGING_MAX_REGIONS];
    group_copy_regions(request->parameters, request->count, regions);
    service_commit(request->service, regions);
    for (size_t i = 0; i < request->count; i++)
        request->parameters[i].moved = regions[i].moved;
}

static enum muster_status conclude(const muster_request *request, enum messaging_status status)
{
    if (request->holder)
        *request->holder = request->region.bytes;
    if (request->kind == EXPECTING) {
        *request->size = status == MESSAGING_OK ? request->receive_op.size : 0;
        return group_report(status, "take a message", MESSAGING_ANYONE);
    }
    if (request->kind == ASKING) {
        if (status == MESSAGING_OK)
            commit(request);
        return group_report(status, "get the service's answer", MESSAGING_ANYONE);
    }
    if (!request->holder || !request->group->check ||
        request->hash == XXH3_64bits(request->region.bytes, request->region.size))
        return group_report(status, "send to", request->call.to.member);
    error_format(api_error(),
                 "the %zu bytes for member %u were written while they were handed over",
                 request->region.size, request->call.to.member);
    return MUSTER_OVERWRITTEN;
}

enum muster_status muster_collect(muster_request *request)
{
    if (!request)
        return MUSTER_INVALID;
    muster_group *group = request->group;
    member_threads_enter(&group->member_threads, 0);
    member_threads_wait(&group->member_threads, any_has_ended, &(struct choice){&request, 1},
                        MESSAGING_NEVER, request->region.size);
    const enum muster_status status = conclude(request, status_of(request));
    request_free(map_take(&group->requests, (uintptr_t)request));
    member_threads_leave(&group->member_threads);
    return status;
}
