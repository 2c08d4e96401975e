#include "link/redirect.h"

#include "link/credentials.h"
#include "link/dial.h"
#include "link/socket_dir.h"

#include <unistd.h>

struct redirect {
    struct dial *dial;
    bool answered;
    struct error *error;
};

/* A refusal will do, since the handshake has shown whose it is. */
static void on_answered(void *user, struct link *link, const Wire__LinkReply *reply)
{
    (void)link, (void)reply;
    struct redirect *redirect = user;
    redirect->answered = true;
    dial_close(redirect->dial);
}

static void on_failed(void *user, const char *why, bool hopeless)
{
    (void)hopeless;
    const struct redirect *redirect = user;
    error_format(redirect->error, "%s", why);
    dial_close(redirect->dial);
}

static bool load(struct credentials *credentials, const char *directory, const char *address,
                 struct error *error)
{
    if (!credentials_load(credentials, directory, CREDENTIALS_OF_MEMBER, error))
        return false;
    words_free(&credentials->addresses);
    words_add(&credentials->addresses, address);
    credentials->via = false;
    return true;
}

bool redirect_check(const char *directory, const char *address, struct error *error)
{
    uv_loop_t loop;
    const int code = uv_loop_init(&loop);
    if (code)
        return fail(error, "cannot start an event loop: %s", uv_strerror(code));
    struct redirect redirect = {.error = error};
    struct credentials credentials;
    if (load(&credentials, directory, address, error)) {
        struct digest pin = certificate_pin(credentials.authority);
        const struct dial_plan plan = {.addresses = &credentials.addresses,
                                       .tls = credentials_context(&credentials, &pin),
                                       .may_block = true,
                                       .link_request = &(Wire__LinkRequest)WIRE__LINK_REQUEST__INIT,
                                       .hooks = {.answered = on_answered, .failed = on_failed},
                                       .user = &redirect};
        redirect.dial = dial_open(&loop, &plan);
        uv_run(&loop, UV_RUN_DEFAULT);
        SSL_CTX_free(plan.tls);
    }
    uv_loop_close(&loop);
    credentials_free(&credentials);
    return redirect.answered;
}

bool redirect_store(const char *directory, const char *address, struct error *error)
{
    const int lock_fd = socket_dir_lock(directory, true, error);
    if (lock_fd < 0)
        return false;
    struct credentials credentials;
    const bool stored = load(&credentials, directory, address, error) &&
                        credentials_store(&credentials, directory, CREDENTIALS_OF_MEMBER, error);
    credentials_free(&credentials);
    close(lock_fd);
    return stored;
}
