#include "linked.h"

#include "link/frame.h"
#include "link/link_private.h"

#include <fcntl.h>

enum { MEGABYTE = 1 << 20 };

/* The far side is either a link too, or two bare descriptors. */
struct pair {
    struct end near, far;
    int far_read_fd, far_write_fd;
};

static void open_end(struct end *end, int read_fd, int write_fd)
{
    const struct link_peer peer = {.id = 7, .name = "w1", .address = "ssh"};
    struct error error;
    end->link =
        link_open_pipes(uv_default_loop(), read_fd, write_fd, &peer, &END_HOOKS, end, &error);
    assert_non_null(end->link);
}

static void open_near(struct pair *pair)
{
    int out[2], in[2];
    assert_int_equal(pipe2(out, O_CLOEXEC), 0);
    assert_int_equal(pipe2(in, O_CLOEXEC), 0);
    *pair = (struct pair){.far_read_fd = out[0], .far_write_fd = in[1]};
    open_end(&pair->near, in[0], out[1]);
}

static void open_far(struct pair *pair)
{
    open_end(&pair->far, pair->far_read_fd, pair->far_write_fd);
    pair->far_read_fd = pair->far_write_fd = -1;
    RUN_UNTIL(pair->near.opened && pair->far.opened);
}

static void open_both(struct pair *pair)
{
    open_near(pair);
    open_far(pair);
}

static void close_pair(struct pair *pair)
{
    if (pair->near.link)
        link_close(pair->near.link, "done");
    run_out();
    assert_int_equal(pair->near.closed, 1);
    assert_int_equal(pair->far.closed, pair->far.opened);
    close(pair->far_read_fd);
    close(pair->far_write_fd);
    buffer_free(&pair->near.names);
    buffer_free(&pair->far.names);
}

static void say(const struct pair *pair, const void *bytes, size_t size)
{
    assert_true(file_write_all(pair->far_write_fd, bytes, size));
    run_turns(3);
}

static void greet(const struct pair *pair, uint32_t protocol, const char *version)
{
    struct buffer bytes = {0};
    frame_add_preamble(&bytes, protocol, version);
    for (size_t i = 0; i < bytes.size; i++)
        say(pair, bytes.data + i, 1);
    buffer_free(&bytes);
}

static void expect_closed(struct pair *pair, const char *why)
{
    RUN_UNTIL(pair->near.closed);
    assert_contains(pair->near.why.text, why);
    close_pair(pair);
}

static void messages_of_every_size_arrive_after_a_banner(void **state)
{
    (void)state;
    struct pair pair;
    open_near(&pair);
    static const char banner[] = "Welcome to the cluster\n\0MUST\0";
    say(&pair, banner, sizeof banner);
    end_send(&pair.near, "", 0, false);
    run_ticks(LINK_SILENT_TICKS + 2); /* as while ssh asks for a password */
    open_far(&pair);
    end_send(&pair.near, "", LINK_MAX_FRAME_BYTES - 5, true);
    RUN_UNTIL(pair.far.received == 2);
    assert_int_equal(pair.far.received_bytes, LINK_MAX_FRAME_BYTES - 5);
    assert_true(link_bytes_sent(pair.near.link) > LINK_MAX_FRAME_BYTES);
    assert_int_equal(pair.far.peer.id, 7);
    assert_int_equal(pair.far.link->inbox.capacity + pair.near.link->backlog.leaving.capacity, 0);
    end_send(&pair.near, "", LINK_MAX_FRAME_BYTES, true);
    assert_int_equal(pair.near.closed, 0);
    expect_closed(&pair, "the limit is 16777216");
}

static void an_endless_banner_is_refused(void **state)
{
    (void)state;
    struct pair pair;
    open_near(&pair);
    char line[1024];
    memset(line, 'x', sizeof line);
    for (size_t said = 0; said <= LINK_MAX_BANNER_BYTES; said += sizeof line)
        say(&pair, line, sizeof line);
    expect_closed(&pair, "without starting muster");
}

static void another_protocol_is_named(void **state)
{
    (void)state;
    struct pair pair;
    open_near(&pair);
    greet(&pair, 99, "7.1\033[2J");
    expect_closed(&pair, "muster 7.1 (protocol 99), and this is muster " MUSTER_VERSION);
    assert_int_equal(pair.near.opened, 0);
}

static void an_announced_size_costs_nothing(void **state)
{
    (void)state;
    struct pair pair;
    open_near(&pair);
    greet(&pair, FRAME_PROTOCOL, "another release");
    say(&pair, "\0\0\0\1", 4);
    assert_in_range(pair.near.link->inbox.capacity, 4, MEGABYTE / 4);
    close_pair(&pair);

    open_near(&pair);
    greet(&pair, FRAME_PROTOCOL, MUSTER_VERSION);
    say(&pair, "\1\0\0\1", 4);
    expect_closed(&pair, "a frame of 16777217 bytes");
}

static void a_turn_is_one_write(void **state)
{
    (void)state;
    int packets[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, packets), 0);
    struct pair pair = {.far_read_fd = packets[1], .far_write_fd = -1};
    open_end(&pair.near, packets[0], fcntl(packets[0], F_DUPFD_CLOEXEC, 0));
    for (size_t i = 0; i < 100; i++)
        end_send(&pair.near, "m", 10, i % 2);
    const size_t queued = link_bytes_queued(pair.near.link);
    run_turns(1);
    char packet[4096];
    assert_int_equal(read(pair.far_read_fd, packet, sizeof packet), queued);
    close_pair(&pair);
}

static void control_overtakes_bulk_and_finishing_delivers_both(void **state)
{
    (void)state;
    struct pair pair;
    open_both(&pair);
    end_send(&pair.near, "A", MEGABYTE * (size_t)4, true);
    end_send(&pair.near, "B", MEGABYTE, true);
    end_send(&pair.near, "C", 1, true);
    run_turns(1);
    end_send(&pair.near, "x", 0, false);
    end_send(&pair.near, "y", 0, false);
    link_finish(pair.near.link, "goodbye");
    end_send(&pair.near, "too late", 0, false);
    RUN_UNTIL(pair.far.closed);
    assert_string_equal(pair.far.names.data, "AxyBC");
    expect_closed(&pair, "goodbye");
}

static void a_peer_that_does_not_read_is_dropped(void **state)
{
    (void)state;
    struct pair pair;
    open_near(&pair);
    for (size_t sent = 0; sent <= LINK_MAX_QUEUED_BYTES; sent += MEGABYTE)
        end_send(&pair.near, "", MEGABYTE, true);
    expect_closed(&pair, "256 MiB behind");

    open_near(&pair);
    end_send(&pair.near, "", MEGABYTE, true);
    link_finish(pair.near.link, "goodbye");
    run_ticks(LINK_SILENT_TICKS + 2);
    assert_int_equal(pair.near.closed, 1);
    close_pair(&pair);
}

static void holding_stops_at_the_next_message(void **state)
{
    (void)state;
    struct pair pair;
    open_both(&pair);
    pair.far.holds_after_each = true;
    end_send(&pair.near, "a", 0, false);
    end_send(&pair.near, "b", 0, false);
    run_ticks(LINK_SILENT_TICKS * (size_t)3);
    assert_int_equal(pair.far.received, 1);
    assert_int_equal(pair.near.closed + pair.far.closed, 0);
    pair.far.holds_after_each = false;
    link_hold(pair.far.link, false);
    RUN_UNTIL(pair.far.received == 2);
    run_ticks(LINK_SILENT_TICKS * (size_t)3);
    assert_int_equal(pair.near.closed + pair.far.closed, 0);

    link_hold(pair.near.link, true);
    link_close(pair.far.link, "gone");
    run_ticks(LINK_SILENT_TICKS);
    expect_closed(&pair, "the peer closed");
}

static void silence_closes(void **state)
{
    (void)state;
    struct pair pair;
    open_near(&pair);
    greet(&pair, FRAME_PROTOCOL, MUSTER_VERSION);
    run_ticks(LINK_SILENT_TICKS + 1);
    assert_int_equal(pair.near.closed, 1);
    expect_closed(&pair, "silent for 10 seconds");
}

static void a_file_is_no_pipe(void **state)
{
    (void)state;
    struct error error;
    const int read_fd = open("in", O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    const int write_fd = open("in", O_WRONLY | O_CLOEXEC);
    assert_null(link_open_pipes(uv_default_loop(), read_fd, write_fd, &(struct link_peer){0},
                                &END_HOOKS, NULL, &error));
    assert_contains(error.text, "as a pipe or a socket");
    run_out();
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_of_every_size_arrive_after_a_banner),
        cmocka_unit_test(an_endless_banner_is_refused),
        cmocka_unit_test(another_protocol_is_named),
        cmocka_unit_test(an_announced_size_costs_nothing),
        cmocka_unit_test(a_turn_is_one_write),
        cmocka_unit_test(control_overtakes_bulk_and_finishing_delivers_both),
        cmocka_unit_test(a_peer_that_does_not_read_is_dropped),
        cmocka_unit_test(holding_stops_at_the_next_message),
        cmocka_unit_test(silence_closes),
        WORKSPACE_TEST(a_file_is_no_pipe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
