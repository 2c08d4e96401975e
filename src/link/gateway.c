#include "link/gateway_private.h"

#include "base/units.h"
#include "link/listener.h"
#include "link/peer.h"
#include "link/socket_dir.h"
#include "link/token.h"
#include "wire/proto.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static void on_notice_window(uv_timer_t *timer)
{
    struct gateway *gateway = timer->data;
    const uint64_t refusals = gateway->refusals;
    gateway->refusals = 0;
    if (refusals <= GATEWAY_MAX_NOTICES)
        return;
    struct error news;
    error_format(&news, "refusals that were not logged: %" PRIu64, refusals - GATEWAY_MAX_NOTICES);
    gateway->notice(gateway->user, news.text);
}

static void note_refusal(struct gateway *gateway, const char *whom, const char *why)
{
    if (gateway->closing)
        return;
    if (gateway->refusals++ == 0)
        uv_timer_start(&gateway->notice_window, on_notice_window, GATEWAY_NOTICE_MS, 0);
    if (gateway->refusals > GATEWAY_MAX_NOTICES)
        return;
    struct error news;
    error_format(&news, "refused %s: %s", whom, why);
    gateway->notice(gateway->user, news.text);
}

static void free_if_unused(struct gateway *gateway)
{
    if (!gateway->timer_closed || gateway->links.count)
        return;
    map_free(&gateway->links, NULL);
    deque_free(&gateway->strangers, NULL);
    SSL_CTX_free(gateway->tls);
    proto_free(gateway->coordinators);
    deque_free(&gateway->deferred, free);
    admissions_free(&gateway->admissions);
    credentials_free(&gateway->credentials);
    free(gateway->directory);
    free(gateway);
}

static void on_greeted(struct link *link)
{
    (void)link; /* it is a stranger until its request is granted */
}

static void on_received(struct link *link, const void *bytes, size_t size)
{
    struct gateway *gateway = link->owner;
    if (link->admitted)
        gateway->hooks.received(link, bytes, size);
    else
        gateway_answer(gateway, link, bytes, size);
}

static void on_closed(struct link *link, const char *why)
{
    struct gateway *gateway = link->owner;
    if (link->admitted) {
        gateway->hooks.closed(link, why);
    } else {
        deque_remove(&gateway->strangers, link);
        gateway_forget_link(gateway, link);
        /* A member that tries several addresses at once hangs up on all but one. */
        if (link->cause != LINK_HUNG_UP)
            note_refusal(gateway, link->peer.address, why);
    }
    map_take(&gateway->links, (uintptr_t)link);
    free_if_unused(gateway);
}

static void push_out_stranger(struct gateway *gateway)
{
    struct link *oldest = deque_pop_front(&gateway->strangers);
    if (oldest)
        link_close(oldest, "too many connections are waiting to be admitted");
}

static void add_stranger(struct gateway *gateway, struct link_stream stream, const char *address)
{
    static const struct link_hooks hooks = {on_greeted, on_received, on_closed};
    struct error error;
    struct link *link = link_open(gateway->loop, stream, &hooks, gateway, &error);
    if (!link) {
        note_refusal(gateway, "a connection", error.text);
        return;
    }
    snprintf(link->peer.address, sizeof link->peer.address, "%s", address);
    if (gateway->strangers.count >= gateway->max_strangers)
        push_out_stranger(gateway);
    deque_push_back(&gateway->strangers, link);
    map_put(&gateway->links, (uintptr_t)link, link);
}

void gateway_adopt(struct gateway *gateway, int fd, const char *address)
{
    /* Without TLS, a connection would pass for the directory's owner. */
    if (gateway->tls)
        add_stranger(gateway, link_stream_of_socket(fd, gateway->tls), address);
    else
        close(fd);
}

static void on_sorted(void *user, int fd, const char *address, bool is_neighbour)
{
    struct gateway *gateway = user;
    if (is_neighbour)
        gateway_adopt(gateway, fd, address);
    else
        gateway->relay.client(gateway->user, fd, address);
}

static void on_accepted(void *user, int fd, const struct sockaddr *peer)
{
    struct gateway *gateway = user;
    if (peer->sa_family == AF_UNIX) {
        add_stranger(gateway, link_stream_of_socket(fd, NULL), ADDRESS_LOCAL);
        return;
    }
    const struct address address = address_of_socket(peer);
    char text[LINK_MAX_ADDRESS_BYTES + 1];
    address_format(&address, text);
    if (gateway->relay.client)
        tls_sniffer_add(&gateway->tls_sniffer, fd, text);
    else
        gateway_adopt(gateway, fd, text);
}

static void on_starved(void *user, int code)
{
    struct gateway *gateway = user;
    /* A recent one may well be a member in mid-handshake. */
    const struct link *oldest = gateway->strangers.count ? deque_at(&gateway->strangers, 0) : NULL;
    if (oldest && oldest->waited_ticks > 1)
        push_out_stranger(gateway);
    note_refusal(gateway, "new connections for now", strerror(code));
}

static struct listener *open_listener(struct gateway *gateway, int fd)
{
    static const struct listener_hooks hooks = {on_accepted, on_starved};
    return fd < 0 ? NULL : listener_open(gateway->loop, fd, &hooks, gateway);
}

static size_t max_strangers(void)
{
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    const rlim_t share = descriptors.rlim_cur / 4;
    return share < GATEWAY_MAX_STRANGERS ? share : GATEWAY_MAX_STRANGERS;
}

static void on_changed(void *context, const Wire__AdmissionChange *change)
{
    struct gateway *gateway = context;
    if (gateway->record)
        gateway->last_write = gateway->record(gateway->user, change);
}

static bool restore_admissions(struct gateway *gateway, const char *name,
                               const struct gateway_options *options, struct error *error)
{
    const Wire__AdmissionLog *log = options->recorded;
    struct admissions *admissions = &gateway->admissions;
    *admissions = (struct admissions){.changed = on_changed, .context = gateway};
    snprintf(admissions->reserved_name, sizeof admissions->reserved_name, "%s", name);
    snprintf(admissions->reserved_owner, sizeof admissions->reserved_owner, "%s",
             options->owner && options->owner[0] ? options->owner : "admin");
    for (size_t i = 0; log && i < log->n_changes; i++)
        if (!admissions_apply(admissions, log->changes[i]))
            return fail(error, "the ledger's list of tokens and nodes is damaged at record %zu",
                        i + 1);
    return true;
}

static bool take_directory(struct gateway *gateway, struct error *error)
{
    const char *directory = gateway->directory;
    gateway->lock_fd = socket_dir_lock(directory, false, error);
    if (gateway->lock_fd < 0 ||
        !credentials_load_or_make(&gateway->credentials, directory, CREDENTIALS_OF_AUTHORITY,
                                  LINK_COORDINATOR, error))
        return false;
    struct link_peer self;
    certificate_subject(gateway->credentials.certificate, &self);
    gateway->pool = self.id;
    gateway->local = open_listener(gateway, socket_dir_listen(directory, error));
    return gateway->local != NULL;
}

static struct gateway *create(uv_loop_t *loop, const struct gateway_options *options)
{
    struct gateway *gateway = alloc_zeroed(1, sizeof *gateway);
    *gateway =
        (struct gateway){.loop = loop,
                         .directory = alloc_string(options->directory),
                         .lock_fd = -1,
                         .hooks = options->hooks,
                         .notice = options->notice,
                         .user = options->user,
                         .record = options->record,
                         .expect_coordinator = options->expect_coordinator,
                         .tls_sniffer = {loop, max_strangers(), gateway, .sorted = on_sorted},
                         .max_strangers = max_strangers()};
    uv_timer_init(loop, &gateway->notice_window);
    gateway->notice_window.data = gateway;
    return gateway;
}

struct gateway *gateway_open(uv_loop_t *loop, const struct gateway_options *options,
                             struct error *error)
{
    const char *name = options->name ? options->name : link_role_name(LINK_COORDINATOR);
    if (!peer_check_name(name, error))
        return NULL;
    struct gateway *gateway = create(loop, options);
    if (restore_admissions(gateway, name, options, error) && take_directory(gateway, error))
        return gateway;
    gateway_close(gateway);
    return NULL;
}

struct gateway *gateway_open_relay(uv_loop_t *loop, const struct gateway_options *options,
                                   const struct gateway_relay *relay, struct error *error)
{
    struct gateway *gateway = create(loop, options);
    gateway->relay = *relay;
    if (credentials_load(&gateway->credentials, options->directory, CREDENTIALS_OF_MEMBER, error))
        return gateway;
    gateway_close(gateway);
    return NULL;
}

bool gateway_listen(struct gateway *gateway, const char *address, const char *advertise,
                    struct error *error)
{
    if (gateway->remote)
        return fail(error, "the pool already listens on port %hu", gateway->port);
    struct address advertised = {0}, bound;
    if (advertise && !address_parse(advertise, &advertised, error))
        return false;
    gateway->remote = open_listener(gateway, address_listen(gateway->loop, address, &bound, error));
    if (!gateway->remote)
        return false;
    address_advertise(&bound, advertise, &advertised, error);
    gateway_listen_elsewhere(gateway, bound.port, &advertised);
    return true;
}

void gateway_listen_elsewhere(struct gateway *gateway, uint16_t port,
                              const struct address *advertised)
{
    gateway->tls = credentials_context(&gateway->credentials, NULL);
    gateway->port = port;
    gateway->advertised = *advertised;
}

int gateway_give_up_listener(struct gateway *gateway)
{
    const int fd = gateway->remote ? fcntl(listener_fd(gateway->remote), F_DUPFD_CLOEXEC, 0) : -1;
    if (fd < 0)
        return -1;
    listener_close(gateway->remote);
    gateway->remote = NULL;
    return fd;
}

void gateway_announce(struct gateway *gateway, const Wire__Coordinators *coordinators)
{
    if (gateway->coordinators && proto_same(gateway->coordinators, coordinators))
        return;
    proto_free(gateway->coordinators);
    Wire__LinkReply news = WIRE__LINK_REPLY__INIT;
    news.coordinators = gateway->coordinators = proto_copy(coordinators);
    size_t cursor = 0;
    for (struct link *link; (link = map_next(&gateway->links, &cursor));) {
        if (link->admitted) {
            link_beat_quickly(link);
            link_send(link, &news, false);
        }
    }
}

void gateway_enrol_self(struct gateway *gateway, uint64_t id)
{
    struct digest random_hash;
    certificate_random(&random_hash, sizeof random_hash);
    if (!gateway_find(gateway, id))
        admissions_enrol_founder(&gateway->admissions, id, random_hash, (uint64_t)time(NULL));
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct gateway *gateway = timer->data;
    gateway->timer_closed = true;
    free_if_unused(gateway);
}

void gateway_close(struct gateway *gateway)
{
    if (!gateway)
        return;
    gateway->closing = true;
    if (gateway->local)
        socket_dir_remove_socket(gateway->directory);
    listener_close(gateway->local);
    listener_close(gateway->remote);
    tls_sniffer_close(&gateway->tls_sniffer);
    if (gateway->lock_fd >= 0)
        close(gateway->lock_fd);
    size_t cursor = 0;
    for (struct link *link; (link = map_next(&gateway->links, &cursor));)
        (link->admitted ? link_finish : link_close)(link, "this node is stopping");
    uv_close((uv_handle_t *)&gateway->notice_window, on_timer_closed);
}

uint64_t gateway_pool(const struct gateway *gateway)
{
    return gateway->pool;
}

struct digest gateway_derive_secret(const struct gateway *gateway, const char *purpose)
{
    struct {
        uint8_t key[32];
        struct digest purpose;
    } both = {.purpose = digest_of(purpose, strlen(purpose))};
    certificate_require(EVP_PKEY_get_raw_private_key(gateway->credentials.key, both.key,
                                                     &(size_t){sizeof both.key}));
    return digest_of(&both, sizeof both);
}

uint16_t gateway_port(const struct gateway *gateway)
{
    return gateway->port;
}

const struct address *gateway_advertised(const struct gateway *gateway)
{
    return &gateway->advertised;
}

void gateway_address(const struct gateway *gateway, const struct address *local,
                     char text[LINK_MAX_ADDRESS_BYTES + 1])
{
    struct address address =
        address_is_wildcard(&gateway->advertised) ? *local : gateway->advertised;
    address.port = gateway->advertised.port;
    address_format(&address, text);
}

char *gateway_invite(struct gateway *gateway, struct gateway_terms terms, struct error *error)
{
    if (!gateway->tls) {
        error_format(error, "nobody could join: start the pool with --listen HOST:PORT");
        return NULL;
    }
    struct token token = {.pin = certificate_pin(gateway->credentials.certificate)};
    certificate_random(token.secret, sizeof token.secret);
    /* One more, since the present second is partly gone. */
    const uint64_t expires_unix_s = terms.lifetime_s && terms.lifetime_s < UNITS_MAX
                                        ? (uint64_t)time(NULL) + terms.lifetime_s + 1
                                        : 0;
    if (!admissions_invite(&gateway->admissions, digest_of(token.secret, sizeof token.secret),
                           terms, expires_unix_s, error))
        return NULL;
    address_list(&gateway->advertised, &token.addresses);
    const Wire__Coordinators *others = gateway->coordinators;
    for (size_t i = 0; others && i < others->n_addresses; i++)
        if (token.addresses.count < ADDRESS_MAX_LISTED &&
            !words_contain(&token.addresses, others->addresses[i]))
            words_add(&token.addresses, others->addresses[i]);
    char *text = token_format(&token);
    words_free(&token.addresses);
    return text;
}

void gateway_watch_revocations(struct gateway *gateway, void (*revoked)(void *context, uint64_t id),
                               void *context)
{
    gateway->revoked = revoked;
    gateway->revoked_context = context;
}

const struct gateway_node *gateway_find(const struct gateway *gateway, uint64_t id)
{
    return map_get(&gateway->admissions.by_id, id);
}

const struct gateway_node *gateway_node_at(const struct gateway *gateway, size_t index)
{
    return index < gateway->admissions.nodes.count ? deque_at(&gateway->admissions.nodes, index)
                                                   : NULL;
}

const char *gateway_local_owner(const struct gateway *gateway)
{
    return gateway->admissions.reserved_owner;
}
