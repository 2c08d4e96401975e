#include "link/uplink.h"

#include "link/credentials.h"
#include "link/dial.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct uplink {
    struct uplink_hooks hooks;
    void *user;
    char *directory;
    struct credentials credentials;
    struct digest pin;
    uint64_t pool;
    SSL_CTX *tls;
    Wire__Knock knock;
    struct dial *dial;
};

static bool load(struct credentials *credentials, const char *directory,
                 struct uplink_identity *identity, struct error *error)
{
    if (!credentials_load(credentials, directory, CREDENTIALS_OF_MEMBER, error))
        return errno == ENOENT && fail(error, "%s has not joined a pool", directory);
    if (!credentials->addresses.count)
        return fail(error, "the credentials in %s name no address", directory);
    struct link_peer coordinator;
    certificate_subject(credentials->authority, &coordinator);
    *identity = (struct uplink_identity){.pool = coordinator.id};
    certificate_subject(credentials->certificate, &identity->self);
    snprintf(identity->self.address, sizeof identity->self.address, "%s",
             credentials->addresses.items[0]);
    return true;
}

bool uplink_identify(const char *directory, struct uplink_identity *identity, struct error *error)
{
    struct credentials credentials;
    const bool enrolled = load(&credentials, directory, identity, error);
    credentials_free(&credentials);
    return enrolled;
}

static void on_failed(void *user, const char *why, bool hopeless)
{
    struct uplink *uplink = user;
    if (hopeless) {
        dial_close(uplink->dial);
        uplink->dial = NULL;
    }
    (hopeless ? uplink->hooks.refused : uplink->hooks.down)(uplink->user, why);
}

static void on_answered(void *user, struct link *link, const Wire__Verdict *verdict)
{
    struct uplink *uplink = user;
    if (verdict->refusal[0]) {
        on_failed(uplink, verdict->refusal, true);
        return;
    }
    link_admit(link, uplink->pool, LINK_COORDINATOR, verdict->coordinator, uplink->user);
    uplink->hooks.up(uplink->user, link);
}

static void on_received(void *user, const void *bytes, size_t size)
{
    const struct uplink *uplink = user;
    uplink->hooks.received(uplink->user, bytes, size);
}

static bool prepare_tls(struct uplink *uplink, struct error *error)
{
    struct uplink_identity identity;
    if (!load(&uplink->credentials, uplink->directory, &identity, error))
        return false;
    uplink->pool = identity.pool;
    uplink->pin = certificate_pin(uplink->credentials.authority);
    uplink->tls = credentials_context(&uplink->credentials, &uplink->pin);
    return true;
}

struct uplink *uplink_open(uv_loop_t *loop, enum uplink_route route, const char *directory,
                           const struct uplink_hooks *hooks, void *user, struct error *error)
{
    struct uplink *uplink = alloc_zeroed(1, sizeof *uplink);
    *uplink = (struct uplink){.hooks = *hooks,
                              .user = user,
                              .directory = alloc_string(directory),
                              .knock = WIRE__KNOCK__INIT};
    if (route == UPLINK_TLS && !prepare_tls(uplink, error)) {
        uplink_close(uplink);
        return NULL;
    }
    const struct dial_plan plan = {.directory = route == UPLINK_LOCAL ? uplink->directory : NULL,
                                   .addresses = &uplink->credentials.addresses,
                                   .tls = uplink->tls,
                                   .knock = &uplink->knock,
                                   .hooks = {on_answered, on_received, on_failed},
                                   .user = uplink};
    uplink->dial = dial_open(loop, &plan);
    return uplink;
}

void uplink_close(struct uplink *uplink)
{
    if (!uplink)
        return;
    dial_close(uplink->dial);
    SSL_CTX_free(uplink->tls);
    credentials_free(&uplink->credentials);
    free(uplink->directory);
    free(uplink);
}
