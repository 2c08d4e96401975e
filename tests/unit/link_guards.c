/* What a gateway and an uplink turn away. */
#include "gated.h"

#include "link/frame.h"
#include "link/gateway_private.h"
#include "link/socket_dir.h"

static int connect_to(const struct hub *hub)
{
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", gateway_port(hub->gateway), &address);
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(fd, (const struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static void take_verdict(struct link *link, const void *bytes, size_t size)
{
    Wire__LinkReply *verdict = proto_unpack(&wire__link_reply__descriptor, bytes, size);
    link_close(link, verdict->refusal);
    proto_free(verdict);
}

/* Takes the context. */
static void visit(struct end *visitor, const struct hub *hub, SSL_CTX *context)
{
    static const struct link_hooks hooks = {end_opened, take_verdict, end_closed};
    struct error error;
    *visitor = (struct end){0};
    visitor->link = link_open(uv_default_loop(), link_stream_of_socket(connect_to(hub), context),
                              &hooks, NULL, &error);
    link_set_user(visitor->link, visitor);
    SSL_CTX_free(context);
}

static void expect_turned_away(struct hub *hub, SSL_CTX *context, const char *why)
{
    struct end visitor;
    visit(&visitor, hub, context);
    end_send(&visitor, "", 0, false);
    RUN_UNTIL(visitor.closed);
    assert_contains(visitor.why.text, why);
    assert_int_equal(hub->end.opened, 0);
}

static void expect_pool_goes_on(struct hub *hub)
{
    hub_enrol(hub, "last");
    expect_admitted("last");
    hub_close(hub);
    run_out();
}

static void only_this_pools_certificates_get_in(void **state)
{
    (void)state;
    struct hub hub, other;
    hub_open(&other, "other", 0);
    hub_enrol(&other, "w1");
    hub_close(&other);
    hub_open(&hub, "hub", 0);
    expect_turned_away(&hub, SSL_CTX_new(TLS_client_method()), "no certificate");
    hub_await_log(&hub, "no certificate");

    struct credentials foreign;
    struct error error;
    struct digest pin = certificate_pin(hub.gateway->credentials.certificate);
    assert_true(credentials_load(&foreign, "w1", CREDENTIALS_OF_MEMBER, &error));
    expect_turned_away(&hub, credentials_context(&foreign, &pin), "from another pool");
    hub_await_log(&hub, "from another pool");
    credentials_free(&foreign);

    SSL_CTX *old = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_max_proto_version(old, TLS1_2_VERSION);
    expect_turned_away(&hub, old, "protocol version");
    expect_pool_goes_on(&hub);
}

static void a_worker_cannot_pass_for_the_coordinator(void **state)
{
    (void)state;
    struct hub hub;
    hub_open(&hub, "hub", 0);
    hub_enrol(&hub, "w1");
    hub_enrol(&hub, "w2");
    struct credentials worker;
    struct error error;
    assert_true(credentials_load(&worker, "w1", CREDENTIALS_OF_MEMBER, &error));
    SSL_CTX_free(hub.gateway->tls);
    hub.gateway->tls = credentials_context(&worker, NULL);
    expect_refused("w2", "not this pool's coordinator");
    credentials_free(&worker);
    hub_close(&hub);
    run_out();
}

static void strangers_get_little_room_and_time(void **state)
{
    (void)state;
    struct hub hub;
    struct end visitor;
    hub_open(&hub, "hub", 0);
    visit(&visitor, &hub, SSL_CTX_new(TLS_client_method()));
    end_send(&visitor, "", LINK_STRANGER_FRAME_BYTES, false);
    RUN_UNTIL(visitor.closed);
    hub_await_log(&hub, "the limit is 2048");

    const int browser = connect_to(&hub);
    static const char request[] = "GET / HTTP/1.0\r\n\r\n";
    assert_true(file_write_all(browser, request, sizeof request));
    hub_await_log(&hub, "TLS failed");
    close(browser);

    const int mute = connect_to(&hub);
    visit(&visitor, &hub, SSL_CTX_new(TLS_client_method()));
    RUN_UNTIL(visitor.opened && hub.gateway->strangers.count == 2);
    link_admit(visitor.link, 0, LINK_COORDINATOR, "hub", &visitor); /* it sends only heartbeats */
    run_ticks(LINK_SILENT_TICKS + 1);
    assert_int_equal(hub.gateway->strangers.count, 0);
    assert_contains(hub.log.data, "left the handshake unfinished");
    close(mute);
    expect_pool_goes_on(&hub);
}

static void a_flood_keeps_nobody_out_and_fills_no_log(void **state)
{
    (void)state;
    struct hub hub;
    hub_open(&hub, "hub", 0);
    int flood[GATEWAY_MAX_STRANGERS + 50];
    for (size_t i = 0; i < COUNT_OF(flood); i++) {
        flood[i] = connect_to(&hub);
        run_turns(1);
        assert_in_range(hub.gateway->links.count, 0, GATEWAY_MAX_STRANGERS);
    }
    hub_enrol(&hub, "w1");
    expect_admitted("w1");
    assert_contains(hub.log.data, "too many connections");
    size_t lines = 0;
    for (size_t i = 0; i < hub.log.size; i++)
        lines += hub.log.data[i] == '\n';
    assert_in_range(lines, 1, GATEWAY_MAX_NOTICES + 1);
    run_ticks(1);
    assert_contains(hub.log.data, "refusals that were not logged");
    for (size_t i = 0; i < COUNT_OF(flood); i++)
        close(flood[i]);
    expect_pool_goes_on(&hub);
}

static void running_out_of_descriptors_passes(void **state)
{
    (void)state;
    struct hub hub;
    hub_open(&hub, "hub", 0);
    const int fd = connect_to(&hub);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)fd, usual.rlim_max}), 0);
    hub_await_log(&hub, "Too many open files");
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    close(fd);
    expect_pool_goes_on(&hub);
}

static void another_version_is_not_dialled_again(void **state)
{
    (void)state;
    struct error error;
    struct member member;
    const int listener = socket_dir_listen(".", &error);
    member_open(&member, UPLINK_LOCAL, ".");
    run_turns(1);
    const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct buffer preamble = {0};
    frame_add_preamble(&preamble, FRAME_PROTOCOL + 1, "9.9.9");
    assert_true(file_write_all(fd, preamble.data, preamble.size));
    RUN_UNTIL(member.refused);
    assert_contains(member.end.why.text, "muster 9.9.9");
    assert_contains(member.end.why.text, "muster " MUSTER_VERSION);
    run_out();
    member_close(&member);
    buffer_free(&preamble);
    close(fd);
    close(listener);
}

static void a_damaged_authority_is_not_replaced(void **state)
{
    (void)state;
    struct hub hub;
    struct error error;
    workspace_write("hub/authority", "rubbish");
    assert_null(hub_try(&hub, "hub", &error));
    assert_contains(error.text, "hub/authority is damaged");
    workspace_expect("hub/authority", "rubbish");
    run_out();
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(only_this_pools_certificates_get_in),
        WORKSPACE_TEST(a_worker_cannot_pass_for_the_coordinator),
        WORKSPACE_TEST(strangers_get_little_room_and_time),
        WORKSPACE_TEST(a_flood_keeps_nobody_out_and_fills_no_log),
        WORKSPACE_TEST(running_out_of_descriptors_passes),
        WORKSPACE_TEST(another_version_is_not_dialled_again),
        WORKSPACE_TEST(a_damaged_authority_is_not_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
