#include "client/service/service_client.h"

#include "base/background.h"
#include "client/home.h"
#include "host/condition.h"
#include "link/dial.h"
#include "link/socket_dir.h"
#include "loop/loop.h"
#include "wire/message.h"
#include "wire/proto.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { AGAIN_MS = 200 };

struct service_client {
    char *name;
    void (*lost)(const char *name, const char *why);
    _Atomic bool offered;
    pthread_t thread;
    uv_loop_t loop;
    uv_async_t wakeup;
    struct link *link;
    uint64_t sent; /* the number of the last request on that link */

    pthread_mutex_t mutex; /* for the rest */
    pthread_cond_t changed;
    Wire__Directory *request;
    Wire__Directory *answer;
    bool awaited;
    struct error absence; /* why there is no node; empty until that is known */
    bool closing;
};

static void send_request(uv_async_t *wakeup)
{
    struct service_client *client = wakeup->data;
    pthread_mutex_lock(&client->mutex);
    if (client->closing) {
        uv_stop(&client->loop);
    } else if (client->link && client->request && client->sent != client->request->lookup) {
        client->sent = client->request->lookup;
        link_send(client->link, MESSAGE(DIRECTORY, directory, client->request), false);
    }
    pthread_mutex_unlock(&client->mutex);
}

static void hear(struct service_client *client, const Wire__Directory *answer)
{
    pthread_mutex_lock(&client->mutex);
    if (client->request && answer->lookup == client->request->lookup) {
        client->offered =
            client->request->kind == WIRE__DIRECTORY__KIND__OFFER && !answer->refusal[0];
        if (client->awaited)
            client->answer = proto_copy(answer);
        else if (answer->refusal[0] && client->lost)
            client->lost(client->name, answer->refusal);
        client->awaited = false;
        pthread_cond_signal(&client->changed);
    }
    pthread_mutex_unlock(&client->mutex);
}

static void on_received(void *user, const void *bytes, size_t size)
{
    Wire__Message *message = proto_unpack(&wire__message__descriptor, bytes, size);
    if (message && message->body_case == WIRE__MESSAGE__BODY_DIRECTORY)
        hear(user, message->directory);
    proto_free(message);
}

/* why is empty if there is a link. */
static void set_link(struct service_client *client, struct link *link, const char *why)
{
    client->link = link;
    client->sent = 0;
    client->offered = false;
    pthread_mutex_lock(&client->mutex);
    error_format(&client->absence, "%s", why);
    pthread_cond_signal(&client->changed);
    pthread_mutex_unlock(&client->mutex);
    uv_async_send(&client->wakeup);
}

static void on_answered(void *user, struct link *link, const Wire__LinkReply *none)
{
    (void)none;
    set_link(user, link, "");
}

static void on_failed(void *user, const char *why, bool hopeless)
{
    (void)hopeless;
    set_link(user, NULL, why);
}

static int connect_to_node(void *user, struct error *why)
{
    (void)user;
    char *directory = home_find_local_socket();
    error_format(why, "%s",
                 home_is_replica()
                     ? "one of several coordinators keeps no services; run `muster join` beside it"
                     : "no `muster serve` or `muster join` runs here, in this home");
    const int fd = directory ? socket_dir_connect(directory, why) : -1;
    free(directory);
    return fd;
}

static void *run(void *context)
{
    struct service_client *client = context;
    struct dial *dial =
        dial_open(&client->loop, &(struct dial_plan){.connect = connect_to_node,
                                                     .hooks = {on_answered, on_received, on_failed},
                                                     .user = client});
    uv_run(&client->loop, UV_RUN_DEFAULT);
    if (client->link)
        link_close(client->link, "it is over");
    dial_close(dial);
    return NULL;
}

static void release(struct service_client *client)
{
    uv_close((uv_handle_t *)&client->wakeup, NULL);
    loop_close(&client->loop);
    proto_free(client->request);
    free(client->name);
    free(client);
}

struct service_client *service_client_open(const char *name,
                                           void (*lost)(const char *name, const char *why),
                                           struct error *error)
{
    if (!name || !name[0] || strlen(name) > SERVICE_MAX_NAME_BYTES) {
        error_format(error, "a service's name has 1 to %d bytes", SERVICE_MAX_NAME_BYTES);
        return NULL;
    }
    struct service_client *client = alloc_zeroed(1, sizeof *client);
    if (!loop_init(&client->loop, error)) {
        free(client);
        return NULL;
    }
    client->name = alloc_string(name);
    client->lost = lost;
    pthread_mutex_init(&client->mutex, NULL);
    condition_init(&client->changed);
    uv_async_init(&client->loop, &client->wakeup, send_request);
    client->wakeup.data = client;
    if (background_start(&client->thread, run, client, error))
        return client;
    release(client);
    return NULL;
}

/* A node that runs answers within a lookup's patience, and one that is frozen loses its link. So
 * only the wait for a node needs the deadline. */
static Wire__Directory *ask(struct service_client *client, Wire__Directory__Kind kind,
                            const char *text, uint64_t deadline_ms, struct error *error)
{
    const struct timespec deadline = clock_deadline(deadline_ms);
    Wire__Directory request = WIRE__DIRECTORY__INIT;
    request.kind = kind;
    request.name = client->name;
    request.value = (ProtobufCBinaryData){strlen(text), proto_borrow(text)};
    pthread_mutex_lock(&client->mutex);
    request.lookup = client->request ? client->request->lookup + 1 : 1;
    proto_free(client->request);
    client->request = proto_copy(&request);
    client->awaited = true;
    uv_async_send(&client->wakeup);
    for (bool late = false; client->awaited && !late;)
        if (client->absence.text[0])
            late = !condition_wait_until(&client->changed, &client->mutex, &deadline);
        else
            pthread_cond_wait(&client->changed, &client->mutex);
    Wire__Directory *answer = client->answer;
    if (!answer)
        error_format(error, "cannot reach this machine's node: %s", client->absence.text);
    client->answer = NULL;
    client->awaited = false;
    pthread_mutex_unlock(&client->mutex);
    return answer;
}

static bool check_text(const char *text, struct error *error)
{
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ')
            return fail(error, "a service's text is one line, without control characters");
    return strlen(text) <= SERVICE_MAX_TEXT_BYTES ||
           fail(error, "a service's text has at most %d bytes", SERVICE_MAX_TEXT_BYTES);
}

bool service_client_offer(struct service_client *client, const char *text, uint64_t wait_ms,
                          struct error *error)
{
    Wire__Directory *answer =
        check_text(text, error)
            ? ask(client, WIRE__DIRECTORY__KIND__OFFER, text, clock_steady_ms() + wait_ms, error)
            : NULL;
    const bool offered = answer && (!answer->refusal[0] || fail(error, "cannot offer %s: %s",
                                                                client->name, answer->refusal));
    proto_free(answer);
    return offered;
}

Wire__Directory *service_client_find(struct service_client *client, uint64_t wait_ms,
                                     struct error *error)
{
    const uint64_t deadline_ms = clock_steady_ms() + wait_ms;
    for (;;) {
        Wire__Directory *answer = ask(client, WIRE__DIRECTORY__KIND__FIND, "", deadline_ms, error);
        const uint64_t now_ms = clock_steady_ms();
        if (!answer || answer->n_notices || now_ms >= deadline_ms)
            return answer;
        proto_free(answer);
        clock_sleep_ms((uint32_t)MIN(AGAIN_MS, deadline_ms - now_ms));
    }
}

Wire__Directory *service_client_grid(struct service_client *client, uint64_t wait_ms,
                                     struct error *error)
{
    return ask(client, WIRE__DIRECTORY__KIND__GRID, "", clock_steady_ms() + wait_ms, error);
}

bool service_client_is_offered(const struct service_client *client)
{
    return client->offered;
}

void service_client_close(struct service_client *client)
{
    if (!client)
        return;
    struct error no_node; /* which has no offer either */
    if (client->offered)
        proto_free(ask(client, WIRE__DIRECTORY__KIND__WITHDRAW, "", 0, &no_node));
    pthread_mutex_lock(&client->mutex);
    client->closing = true;
    uv_async_send(&client->wakeup);
    pthread_mutex_unlock(&client->mutex);
    pthread_join(client->thread, NULL);
    release(client);
}
