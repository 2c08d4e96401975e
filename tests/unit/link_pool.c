#include "gated.h"

#include "link/address.h"
#include "link/token.h"

#include <poll.h>
#include <sys/stat.h>

static void a_member_talks_and_rides_out_a_restart(void **state)
{
    (void)state;
    struct hub hub;
    struct member member;
    const uint16_t port = hub_open(&hub, "hub", 0);
    hub_enrol(&hub, "w1");
    assert_contains(hub.log.data, "enrolled w1 as a worker, from 127.0.0.1:");
    member_open(&member, UPLINK_TLS, "w1");
    RUN_UNTIL(member.end.opened);
    assert_int_equal(hub.end.peer.id, identity_of("w1").self.id);
    assert_int_equal(hub.end.peer.role, LINK_WORKER);
    assert_string_equal(hub.end.peer.name, "w1");
    assert_int_equal(member.end.peer.id, gateway_pool(hub.gateway));
    assert_int_equal(member.end.peer.role, LINK_COORDINATOR);
    assert_string_equal(member.end.peer.name, "hub");

    end_send(&hub.end, "last words", LINK_MAX_FRAME_BYTES / 2, true);
    hub_close(&hub);
    RUN_UNTIL(member.end.closed);
    assert_string_equal(member.end.names.data, "last words");
    run_ticks(3);
    hub_open(&hub, "hub", port);
    RUN_UNTIL(member.end.opened == 2);
    assert_int_equal(member.end.closed, 1);

    end_send(&member.end, "mine", LINK_MAX_FRAME_BYTES / 2, true);
    member_close(&member);
    RUN_UNTIL(hub.end.closed);
    assert_string_equal(hub.end.names.data, "mine");
    hub_close(&hub);
    run_out();
}

static void the_socket_is_private_at_any_depth(void **state)
{
    (void)state;
    char *deep = alloc_format("%0200d/%0200d", 1, 2);
    struct hub hub, duplicate;
    struct member member;
    struct error error;
    member_open(&member, UPLINK_LOCAL, deep);
    RUN_UNTIL(member.end.closed);
    assert_contains(member.end.why.text, "no coordinator is running");
    assert_non_null(hub_try(&hub, deep, &error));
    assert_null(hub_try(&duplicate, deep, &error));
    assert_contains(error.text, "already running");
    RUN_UNTIL(member.end.opened);
    assert_int_equal(hub.end.peer.role, LINK_ADMIN);
    struct stat status;
    assert_int_equal(stat(deep, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    assert_null(
        gateway_invite(hub.gateway, (struct gateway_terms){LINK_WORKER, .uses = 1}, &error));
    assert_contains(error.text, "--listen");
    member_close(&member);
    hub_close(&hub);
    run_out();
    free(deep);
}

static void uses_are_spent_durably_and_once_a_key(void **state)
{
    (void)state;
    struct hub hub;
    const uint16_t port = hub_open(&hub, "hub", 0);
    char *token = hub_invite(&hub, LINK_USER, 2);
    enrol("a", token, "a", NULL);
    const uint64_t id = identity_of("a").self.id;
    enrol("a", token, NULL, NULL);
    enrol("a", token, "other", "is enrolled as a");
    assert_int_equal(identity_of("a").self.id, id);
    assert_int_equal(identity_of("a").self.role, LINK_USER);

    assert_true(file_make_directories("b/credentials.new", 0700)); /* so the answer is lost */
    enrol("b", token, "b", "cannot write b/credentials");
    hub_close(&hub);
    hub_open(&hub, "hub", port);
    enrol("c", token, "c", "used up");
    hub_await_log(&hub, "used up");
    assert_true(file_remove_tree("b/credentials.new"));
    enrol("b", token, "b", NULL);
    assert_string_equal(gateway_node_at(hub.gateway, 1)->name, "b");
    assert_null(gateway_node_at(hub.gateway, 2));

    struct token parsed;
    struct error error;
    struct buffer stored = {0};
    assert_true(token_parse(token, &parsed, &error));
    assert_true(file_read_all("hub/admissions", SIZE_MAX, &stored));
    assert_null(memmem(stored.data, stored.size, parsed.secret, sizeof parsed.secret));
    parsed.secret[0] ^= 1;
    char *wrong = token_format(&parsed);
    enrol("c", wrong, "c", "did not issue");
    assert_false(uplink_identify("c", &(struct uplink_identity){0}, &error));
    assert_contains(error.text, "has not joined");
    hub_close(&hub);
    enrol("c", token, "c", "Connection refused");
    run_out();
    words_free(&parsed.addresses);
    buffer_free(&stored);
    free(wrong);
    free(token);
}

static void names_are_valid_and_unique(void **state)
{
    (void)state;
    struct hub hub;
    hub_open(&hub, "hub", 0);
    char *token = hub_invite(&hub, LINK_WORKER, 0);
    enrol("a", token, NULL, NULL);
    enrol("b", token, NULL, NULL);
    assert_contains(identity_of("b").self.name, "-2");
    enrol("c", token, identity_of("a").self.name, "is taken");
    enrol("c", token, "hub", "is taken");
    enrol("c", token, "two words", "a name is");
    enrol("c", token, "", "a name is");
    char *name = alloc_format("%0*d", LINK_MAX_NAME_BYTES + 1, 0);
    enrol("c", token, name, "a name is");
    enrol("c", token, name + 1, NULL);
    assert_string_equal(identity_of("c").self.name, name + 1);
    hub_close(&hub);
    run_out();
    free(name);
    free(token);
}

static void revoking_lasts(void **state)
{
    (void)state;
    struct hub hub;
    struct member member;
    struct error error;
    const uint16_t port = hub_open(&hub, "hub", 0);
    char *token = hub_invite(&hub, LINK_WORKER, 1);
    enrol("w1", token, "w1", NULL);
    member_open(&member, UPLINK_TLS, "w1");
    RUN_UNTIL(member.end.opened);
    assert_false(gateway_revoke(hub.gateway, "w2", &error));
    assert_contains(error.text, "no enrolled node is named w2");
    assert_true(gateway_revoke(hub.gateway, "w1", &error));
    RUN_UNTIL(member.refused);
    assert_contains(member.end.why.text, "w1 was revoked");
    member_close(&member);
    hub_await_log(&hub, "w1 was revoked");
    hub_close(&hub);

    hub_open(&hub, "hub", port);
    assert_true(gateway_node_at(hub.gateway, 0)->revoked);
    enrol("w1", token, "w1", "w1 was revoked");
    assert_int_equal(mkdir("old", 0700), 0);
    assert_int_equal(link("w1/credentials", "old/credentials"), 0);
    hub_enrol(&hub, "w1");
    expect_admitted("w1");
    expect_refused("old", "revoked");
    enrol("old", token, "w1", "revoked");
    hub_close(&hub);
    run_out();
    free(token);
}

static void nothing_follows_from_a_change_until_it_is_durable(void **state)
{
    (void)state;
    struct hub hub;
    struct member member;
    struct error error;
    hub_open(&hub, "hub", 0);
    char *token = hub_invite(&hub, LINK_WORKER, 1);
    hub.slow_disk = true;
    struct enrolment enrolment = {.directory = "w1", .token = token, .name = "w1"};
    uv_work_t work = {.data = &enrolment};
    uv_queue_work(uv_default_loop(), &work, enrolment_work, enrolment_end);
    RUN_UNTIL(hub.writes == 1);
    enrol("w2", token, "w2", "used up");
    assert_false(enrolment.ended);
    assert_null(strstr(buffer_text(&hub.log), "enrolled"));
    gateway_committed(hub.gateway, 1);
    RUN_UNTIL(enrolment.ended);
    assert_true(enrolment.enrolled);

    member_open(&member, UPLINK_TLS, "w1");
    RUN_UNTIL(member.end.opened);
    assert_true(gateway_revoke(hub.gateway, "w1", &error));
    assert_false(gateway_is_durable(hub.gateway, gateway_last_write(hub.gateway)));
    enrol("w2", token, "w2", "used up");
    assert_int_equal(member.end.closed, 0);
    gateway_committed(hub.gateway, 2);
    RUN_UNTIL(member.refused);
    member_close(&member);
    hub_close(&hub);
    run_out();
    free(token);
}

static void another_pool_at_the_address_hears_no_secret(void **state)
{
    (void)state;
    struct hub hub;
    const uint16_t port = hub_open(&hub, "hub", 0);
    hub_enrol(&hub, "w1");
    char *token = hub_invite(&hub, LINK_WORKER, 1);
    hub_close(&hub);
    hub_open(&hub, "other", port);
    enrol("w2", token, NULL, "not this pool's coordinator");
    expect_refused("w1", "not this pool's coordinator");
    hub_await_log(&hub, "TLS failed");
    assert_null(strstr(hub.log.data, "token"));
    hub_enrol(&hub, "w1");
    assert_int_equal(identity_of("w1").pool, gateway_pool(hub.gateway));
    hub_close(&hub);
    run_out();
    free(token);
}

static void bad_addresses_hide_no_good_one(void **state)
{
    (void)state;
    struct hub hub, other;
    struct error error;
    struct address mute;
    const int mute_fd = address_listen(uv_default_loop(), "127.0.0.1:0", &mute, &error);
    const uint16_t port = hub_open(&hub, "hub", 0);
    char *token = hub_invite(&hub, LINK_WORKER, 1);
    struct token parsed;
    assert_true(token_parse(token, &parsed, &error));
    words_free(&parsed.addresses);
    words_adopt(&parsed.addresses, alloc_format("127.0.0.1:%hu", mute.port));
    words_adopt(&parsed.addresses, alloc_format("127.0.0.1:%hu", hub_open(&other, "other", 0)));
    words_adopt(&parsed.addresses, alloc_format("localhost:%hu", port));
    char *roundabout = token_format(&parsed);
    enrol("w1", roundabout, NULL, NULL);
    assert_string_equal(identity_of("w1").self.address, parsed.addresses.items[2]);

    close(mute_fd);
    hub_close(&hub);
    struct member member;
    member_open(&member, UPLINK_TLS, "w1");
    RUN_UNTIL(member.end.closed);
    assert_false(member.refused);
    hub_open(&hub, "hub", port);
    RUN_UNTIL(member.end.opened);
    member_close(&member);
    hub_close(&hub);
    hub_close(&other);
    run_out();
    words_free(&parsed.addresses);
    free(roundabout);
    free(token);
}

/* The gateway is reached through a door that hangs up on one caller, and leaves the next waiting.
 */
static void a_new_worker_outlasts_a_busy_gateway(void **state)
{
    (void)state;
    struct hub hub;
    struct error error;
    struct address door;
    struct pollfd caller = {address_listen(uv_default_loop(), "127.0.0.1:0", &door, &error),
                            .events = POLLIN};
    char *advertised = alloc_format("127.0.0.1:%hu", door.port);
    assert_non_null(hub_try(&hub, "hub", &error));
    assert_true(gateway_listen(hub.gateway, "127.0.0.1:0", advertised, &error));
    char *token = hub_invite(&hub, LINK_WORKER, 1);
    struct enrolment it = {.directory = "w1", .token = token, .rejoins = true};
    uv_work_t work = {.data = &it};
    uv_queue_work(uv_default_loop(), &work, enrolment_work, enrolment_end);
    int calls[3];
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        assert_int_equal(poll(&caller, 1, 3 * LINK_SILENT_TICKS * LINK_TICK_MS), 1);
        calls[i] = accept4(caller.fd, NULL, NULL, SOCK_NONBLOCK);
        if (i == 0)
            close(calls[i]);
    }
    gateway_adopt(hub.gateway, calls[2], "the door");
    RUN_UNTIL(it.ended);
    assert_true(it.enrolled);
    close(calls[1]);
    close(caller.fd);
    hub_close(&hub);
    run_out();
    free(token);
    free(advertised);
}

static void listening_explains_itself_and_advertises(void **state)
{
    (void)state;
    struct hub hub, other;
    struct error error;
    char *taken = alloc_format("127.0.0.1:%hu", hub_open(&other, "other", 0));
    assert_non_null(hub_try(&hub, "hub", &error));
    assert_false(gateway_listen(hub.gateway, taken, NULL, &error));
    assert_contains(error.text, "already in use");
    assert_false(gateway_listen(hub.gateway, "127.0.0.1", NULL, &error));
    assert_contains(error.text, "HOST:PORT");
    assert_true(gateway_listen(hub.gateway, "127.0.0.1:0", "head.example:7", &error));
    char *token = hub_invite(&hub, LINK_WORKER, 1);
    struct token parsed;
    assert_true(token_parse(token, &parsed, &error));
    assert_int_equal(parsed.addresses.count, 1);
    assert_string_equal(parsed.addresses.items[0], "head.example:7");
    hub_close(&hub);
    hub_close(&other);
    run_out();
    words_free(&parsed.addresses);
    free(token);
    free(taken);
}

static void ipv6_works(void **state)
{
    (void)state;
    struct hub hub;
    struct error error;
    assert_non_null(hub_try(&hub, "hub", &error));
    const bool has_ipv6 = gateway_listen(hub.gateway, "[::1]:0", NULL, &error);
    if (has_ipv6) {
        hub_enrol(&hub, "w1");
        expect_admitted("w1");
        assert_contains(hub.end.peer.address, "[::1]:");
    }
    hub_close(&hub);
    run_out();
    if (!has_ipv6)
        skip();
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(a_member_talks_and_rides_out_a_restart),
        WORKSPACE_TEST(the_socket_is_private_at_any_depth),
        WORKSPACE_TEST(uses_are_spent_durably_and_once_a_key),
        WORKSPACE_TEST(names_are_valid_and_unique),
        WORKSPACE_TEST(revoking_lasts),
        WORKSPACE_TEST(nothing_follows_from_a_change_until_it_is_durable),
        WORKSPACE_TEST(another_pool_at_the_address_hears_no_secret),
        WORKSPACE_TEST(bad_addresses_hide_no_good_one),
        WORKSPACE_TEST(a_new_worker_outlasts_a_busy_gateway),
        WORKSPACE_TEST(listening_explains_itself_and_advertises),
        WORKSPACE_TEST(ipv6_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
