#include "lock/lock_client.h"

#include "base/file.h"
#include "host/clock.h"
#include "host/file_semaphore.h"
#include "link/uplink.h"
#include "store/blob.h"
#include "wire/message.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define NO_NODE "this home's `muster serve` or `join` is not running"

enum { TICK_MS = 200, FILE_SEMAPHORE_MS = 10, FILE_NAME_DIGITS = 32 };

struct lock_client {
    struct lock_endpoint lock_endpoint;
    lock_client_hook *hook;
    void *context;
    struct lease_client lease_client;
    uv_timer_t timer;
    struct uplink *uplink;
    bool unreachable;
    struct link *link;
    uint64_t next_send_ms;
    struct file_semaphore file_semaphore;
};

uint64_t lock_client_deadline_ms(const struct lock_client *lock_client)
{
    return lease_client_deadline_ms(&lock_client->lease_client);
}

int lock_client_descriptor(const struct lock_client *lock_client)
{
    return lock_client->file_semaphore.fd;
}

static void on_timer(uv_timer_t *timer);

static void wake_in(struct lock_client *lock_client, uint64_t delay_ms)
{
    uv_update_time(lock_client->timer.loop);
    uv_timer_start(&lock_client->timer, on_timer, delay_ms, 0);
}

static void send_soon(struct lock_client *lock_client)
{
    lock_client->next_send_ms = 0;
    wake_in(lock_client, 0);
}

static void report(struct lock_client *lock_client, enum lease_client_news news,
                   const Wire__Reply *reply)
{
    Wire__Reply shown = *reply;
    shown.seat = MAX(shown.seat, 1);
    if (news == LEASE_CLIENT_AGAIN)
        send_soon(lock_client);
    if (!lock_client->lease_client.lock_request || news == LEASE_CLIENT_NOTHING ||
        news == LEASE_CLIENT_AGAIN)
        return;
    if (news != LEASE_CLIENT_STALLED && news != LEASE_CLIENT_HELD)
        lease_client_end(&lock_client->lease_client);
    lock_client->hook(lock_client->context, news, &shown);
}

static void explain(struct lock_client *lock_client, enum lease_client_news news, const char *why)
{
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.why = proto_borrow(why);
    report(lock_client, news, &reply);
}

static bool is_local(const struct lock_client *lock_client)
{
    return lock_client->lock_endpoint.kind == LOCK_ENDPOINT_LOCAL_SOCKET;
}

static void on_up(void *user, struct link *link)
{
    struct lock_client *lock_client = user;
    lock_client->link = link;
    lock_client->unreachable = false;
    send_soon(lock_client);
}

static void on_received(void *user, const void *bytes, size_t size)
{
    struct lock_client *lock_client = user;
    Wire__Message *message = proto_unpack(&wire__message__descriptor, bytes, size);
    if (message && message->body_case == WIRE__MESSAGE__BODY_REPLY)
        report(lock_client,
               lease_client_hear(&lock_client->lease_client, message->reply, clock_boot_ms()),
               message->reply);
    else if (message && message->body_case == WIRE__MESSAGE__BODY_GOODBYE)
        explain(lock_client, LEASE_CLIENT_REFUSED, message->goodbye->refusal);
    proto_free(message);
}

static void on_down(void *user, const char *why)
{
    struct lock_client *lock_client = user;
    if (is_local(lock_client))
        why = lock_client->link ? "this machine's node has stopped" : NO_NODE;
    lock_client->link = NULL;
    lock_client->unreachable = true;
    wake_in(lock_client, TICK_MS);
    const bool in_doubt = lease_client_forgotten(&lock_client->lease_client) == LEASE_CLIENT_LOST;
    explain(lock_client, in_doubt ? LEASE_CLIENT_LOST : LEASE_CLIENT_STALLED, why);
}

static void on_refused(void *user, const char *why)
{
    struct lock_client *lock_client = user;
    uplink_close(lock_client->uplink); /* so that the next request dials again */
    lock_client->uplink = NULL;
    lock_client->link = NULL;
    explain(lock_client, LEASE_CLIENT_REFUSED, why);
}

static void start_dialling(struct lock_client *lock_client)
{
    static const struct uplink_hooks hooks = {on_up, on_received, on_down, on_refused};
    struct error error;
    lock_client->uplink =
        uplink_open(lock_client->timer.loop, is_local(lock_client) ? UPLINK_NODE : UPLINK_TLS,
                    lock_client->lock_endpoint.directory, &hooks, lock_client, &error);
    if (!lock_client->uplink)
        explain(lock_client, LEASE_CLIENT_REFUSED, error.text);
}

static void poll_link(struct lock_client *lock_client)
{
    const uint64_t now_ms = clock_boot_ms();
    const uint64_t deadline_ms = lock_client_deadline_ms(lock_client);
    if (now_ms >= deadline_ms) {
        explain(lock_client, LEASE_CLIENT_LOST, "no quorum of voters renewed it in time");
        return;
    }
    wake_in(lock_client, MIN(TICK_MS, deadline_ms - now_ms));
    if (!lock_client->uplink) {
        start_dialling(lock_client);
    } else if (lock_client->unreachable && is_local(lock_client)) {
        explain(lock_client, LEASE_CLIENT_STALLED, NO_NODE);
    } else if (lock_client->link &&
               (now_ms >= lock_client->next_send_ms || !lock_client->lease_client.sent)) {
        Wire__LockRequest lock_request = lease_client_speak(&lock_client->lease_client, now_ms);
        link_send(lock_client->link, MESSAGE(LOCK_REQUEST, lock_request, &lock_request), false);
        lock_client->next_send_ms = now_ms + LOCK_REQUEST_REPEAT_MS;
    }
}

bool lock_client_join(struct file_semaphore *semaphore, const char *directory, const char *name,
                      uint32_t seats, struct error *error)
{
    if (!file_make_directories(directory, 0700))
        return fail_errno(error, "cannot create %s", directory);
    const struct blob hash = blob_of_bytes(name, strlen(name));
    char *path = alloc_format("%s/%.*s", directory, FILE_NAME_DIGITS, blob_name(&hash).text);
    const bool joined = file_semaphore_join(semaphore, path, seats, error);
    free(path);
    return joined;
}

static bool join_file_semaphore(struct lock_client *lock_client, struct error *error)
{
    const Wire__LockRequest *lock_request = lock_client->lease_client.lock_request;
    if (lock_request->kind != WIRE__LOCK_REQUEST__KIND__LOCK)
        return fail(error, "values need a pool; start one with `muster serve`, or reach one with "
                           "`muster login TOKEN`");
    return lock_client_join(&lock_client->file_semaphore, lock_client->lock_endpoint.directory,
                            lock_request->name, lock_request->seats, error);
}

static void poll_file_semaphore(struct lock_client *lock_client)
{
    struct file_semaphore *file_semaphore = &lock_client->file_semaphore;
    struct error error;
    if (file_semaphore->fd < 0 && !join_file_semaphore(lock_client, &error)) {
        explain(lock_client, LEASE_CLIENT_REFUSED, error.text);
    } else if (file_semaphore_try(file_semaphore)) {
        Wire__Reply held = WIRE__REPLY__INIT;
        held.fence = file_semaphore->ticket;
        held.seat = file_semaphore->seat;
        report(lock_client, LEASE_CLIENT_HELD, &held);
    } else {
        wake_in(lock_client, FILE_SEMAPHORE_MS);
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct lock_client *lock_client = timer->data;
    struct error error;
    if (!lock_client->lease_client.lock_request)
        return;
    if (!lock_request_validate(lock_client->lease_client.lock_request, &error))
        explain(lock_client, LEASE_CLIENT_REFUSED, error.text);
    else if (lock_client->lock_endpoint.kind == LOCK_ENDPOINT_MACHINE)
        poll_file_semaphore(lock_client);
    else
        poll_link(lock_client);
}

struct lock_client *lock_client_open(uv_loop_t *loop, const struct lock_endpoint *lock_endpoint,
                                     lock_client_hook *hook, void *context)
{
    struct lock_client *lock_client = alloc_zeroed(1, sizeof *lock_client);
    *lock_client =
        (struct lock_client){{lock_endpoint->kind, alloc_string(lock_endpoint->directory)},
                             hook,
                             context,
                             .file_semaphore.fd = -1};
    uv_timer_init(loop, &lock_client->timer);
    lock_client->timer.data = lock_client;
    return lock_client;
}

void lock_client_request(struct lock_client *lock_client, const Wire__LockRequest *lock_request)
{
    file_semaphore_leave(&lock_client->file_semaphore);
    lease_client_start(&lock_client->lease_client, lock_request);
    send_soon(lock_client);
}

void lock_client_lock(struct lock_client *lock_client, const char *name, uint32_t seats)
{
    Wire__LockRequest lock_request = WIRE__LOCK_REQUEST__INIT;
    lock_request.name = proto_borrow(name);
    lock_request.seats = seats;
    lock_client_request(lock_client, &lock_request);
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct lock_client *lock_client = timer->data;
    free(lock_client->lock_endpoint.directory);
    free(lock_client);
}

void lock_client_close(struct lock_client *lock_client)
{
    if (!lock_client)
        return;
    Wire__LockRequest drop = WIRE__LOCK_REQUEST__INIT;
    drop.kind = WIRE__LOCK_REQUEST__KIND__DROP;
    if (lock_client->link)
        link_send(lock_client->link, MESSAGE(LOCK_REQUEST, lock_request, &drop), false);
    uplink_close(lock_client->uplink);
    file_semaphore_leave(&lock_client->file_semaphore);
    lease_client_end(&lock_client->lease_client);
    uv_close((uv_handle_t *)&lock_client->timer, on_timer_closed);
}
