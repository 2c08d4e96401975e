#include "lock/lock_client.h"

#include "base/file.h"
#include "host/clock.h"
#include "host/file_semaphore.h"
#include "link/local_link.h"
#include "link/uplink.h"
#include "store/blob.h"
#include "wire/message.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { REDIAL_MS = 200, TURNSTILE_MS = 10, FILE_NAME_DIGITS = 32 };

struct petition {
    struct court court;
    petition_hook *hook;
    void *context;
    struct pleader pleader;
    uv_timer_t timer;
    struct uplink *uplink;
    struct link *link;
    uint64_t next_word_ms;
    struct turnstile turnstile;
};

uint64_t petition_deadline_ms(const struct petition *petition)
{
    return pleader_deadline_ms(&petition->pleader);
}

int petition_descriptor(const struct petition *petition)
{
    return petition->turnstile.fd;
}

static void on_timer(uv_timer_t *timer);

static void wake_in(struct petition *petition, uint64_t delay_ms)
{
    uv_update_time(petition->timer.loop);
    uv_timer_start(&petition->timer, on_timer, delay_ms, 0);
}

static void speak_soon(struct petition *petition)
{
    petition->next_word_ms = 0;
    wake_in(petition, 0);
}

static void report(struct petition *petition, enum pleader_news news, const Wire__Reply *reply)
{
    Wire__Reply shown = *reply;
    shown.seat = MAX(shown.seat, 1);
    if (news == PLEADER_AGAIN)
        speak_soon(petition);
    if (!petition->pleader.plea || news == PLEADER_NOTHING || news == PLEADER_AGAIN)
        return;
    if (news != PLEADER_STALLED && news != PLEADER_HELD)
        pleader_end(&petition->pleader);
    petition->hook(petition->context, news, &shown);
}

static void explain(struct petition *petition, enum pleader_news news, const char *why)
{
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.why = proto_borrow(why);
    report(petition, news, &reply);
}

static void on_up(void *user, struct link *link)
{
    ((struct petition *)user)->link = link;
    speak_soon(user);
}

static void on_received(void *user, const void *bytes, size_t size)
{
    struct petition *petition = user;
    Wire__Message *message = proto_unpack(&wire__message__descriptor, bytes, size);
    if (message && message->body_case == WIRE__MESSAGE__BODY_REPLY)
        report(petition, pleader_hear(&petition->pleader, message->reply, clock_boot_ms()),
               message->reply);
    else if (message && message->body_case == WIRE__MESSAGE__BODY_GOODBYE)
        explain(petition, PLEADER_REFUSED, message->goodbye->refusal);
    proto_free(message);
}

static void on_down(void *user, const char *why)
{
    struct petition *petition = user;
    petition->link = NULL;
    wake_in(petition, REDIAL_MS);
    const bool in_doubt = pleader_forgotten(&petition->pleader) == PLEADER_LOST;
    explain(petition, in_doubt ? PLEADER_LOST : PLEADER_STALLED, why);
}

static void on_refused(void *user, const char *why)
{
    ((struct petition *)user)->link = NULL;
    explain(user, PLEADER_REFUSED, why);
}

static void on_hatch_opened(struct link *link)
{
    (void)link;
}

static void on_hatch_received(struct link *link, const void *bytes, size_t size)
{
    on_received(link_user(link), bytes, size);
}

static void on_hatch_closed(struct link *link, const char *why)
{
    (void)why;
    if (link_user(link))
        on_down(link_user(link), "this machine's node has stopped");
}

/* False after a failure, which it has reported. */
static bool dial(struct petition *petition)
{
    static const struct uplink_hooks pool = {on_up, on_received, on_down, on_refused};
    static const struct link_hooks hatch = {on_hatch_opened, on_hatch_received, on_hatch_closed};
    uv_loop_t *loop = petition->timer.loop;
    const char *directory = petition->court.directory;
    struct error error;
    if (petition->court.kind == COURT_HATCH) {
        petition->link = local_link_dial(loop, directory, &hatch, petition, &error);
        if (petition->link)
            return true;
        explain(petition, PLEADER_STALLED, "this home's `muster serve` or `join` is not running");
        return false;
    }
    petition->uplink = uplink_open(loop, UPLINK_TLS, directory, &pool, petition, &error);
    if (petition->uplink)
        return true;
    explain(petition, PLEADER_REFUSED, error.text);
    return false;
}

static void tend_link(struct petition *petition)
{
    const uint64_t now_ms = clock_boot_ms();
    const uint64_t deadline_ms = petition_deadline_ms(petition);
    if (now_ms >= deadline_ms) {
        explain(petition, PLEADER_LOST, "no quorum of voters renewed it in time");
        return;
    }
    wake_in(petition, MIN(REDIAL_MS, deadline_ms - now_ms));
    if ((!petition->link && !petition->uplink && !dial(petition)) || !petition->link)
        return;
    if (now_ms >= petition->next_word_ms || !petition->pleader.sent) {
        Wire__Plea plea = pleader_speak(&petition->pleader, now_ms);
        link_send(petition->link, MESSAGE(PLEA, plea, &plea), false);
        petition->next_word_ms = now_ms + PLEA_REPEAT_MS;
    }
}

static bool join_turnstile(struct petition *petition, struct error *error)
{
    const Wire__Plea *plea = petition->pleader.plea;
    if (plea->kind != WIRE__PLEA__KIND__LOCK)
        return fail(error, "values need a pool; start one with `muster serve`, or reach one with "
                           "`muster login TOKEN`");
    if (!file_make_directories(petition->court.directory, 0700))
        return fail_errno(error, "cannot create %s", petition->court.directory);
    const struct blob hash = blob_of_bytes(plea->name, strlen(plea->name));
    char *path =
        alloc_format("%s/%.*s", petition->court.directory, FILE_NAME_DIGITS, blob_name(&hash).text);
    const bool joined = turnstile_join(&petition->turnstile, path, plea->seats, error);
    free(path);
    return joined;
}

static void tend_turnstile(struct petition *petition)
{
    struct turnstile *turnstile = &petition->turnstile;
    struct error error;
    if (turnstile->fd < 0 && !join_turnstile(petition, &error)) {
        explain(petition, PLEADER_REFUSED, error.text);
    } else if (turnstile_try(turnstile)) {
        Wire__Reply held = WIRE__REPLY__INIT;
        held.fence = turnstile->ticket;
        held.seat = turnstile->seat;
        report(petition, PLEADER_HELD, &held);
    } else {
        wake_in(petition, TURNSTILE_MS);
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct petition *petition = timer->data;
    struct error error;
    if (!petition->pleader.plea)
        return;
    if (!plea_vet(petition->pleader.plea, &error))
        explain(petition, PLEADER_REFUSED, error.text);
    else if (petition->court.kind == COURT_MACHINE)
        tend_turnstile(petition);
    else
        tend_link(petition);
}

struct petition *petition_open(uv_loop_t *loop, const struct court *court, petition_hook *hook,
                               void *context)
{
    struct petition *petition = alloc_zeroed(1, sizeof *petition);
    *petition = (struct petition){
        {court->kind, alloc_string(court->directory)}, hook, context, .turnstile.fd = -1};
    uv_timer_init(loop, &petition->timer);
    petition->timer.data = petition;
    return petition;
}

void petition_plead(struct petition *petition, const Wire__Plea *plea)
{
    turnstile_leave(&petition->turnstile);
    pleader_start(&petition->pleader, plea);
    speak_soon(petition);
}

void petition_lock(struct petition *petition, const char *name, uint32_t seats)
{
    Wire__Plea plea = WIRE__PLEA__INIT;
    plea.name = proto_borrow(name);
    plea.seats = seats;
    petition_plead(petition, &plea);
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct petition *petition = timer->data;
    free(petition->court.directory);
    free(petition);
}

void petition_close(struct petition *petition)
{
    if (!petition)
        return;
    Wire__Plea drop = WIRE__PLEA__INIT;
    drop.kind = WIRE__PLEA__KIND__DROP;
    if (petition->link)
        link_send(petition->link, MESSAGE(PLEA, plea, &drop), false);
    if (petition->uplink) {
        uplink_close(petition->uplink);
    } else if (petition->link) {
        link_set_user(petition->link, NULL);
        link_finish(petition->link, "the plea has ended");
    }
    turnstile_leave(&petition->turnstile);
    pleader_end(&petition->pleader);
    uv_close((uv_handle_t *)&petition->timer, on_timer_closed);
}
