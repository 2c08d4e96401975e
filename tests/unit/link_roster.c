#include "workspace.h"

#include "link/roster.h"

#include <fcntl.h>

enum { RECORD_BYTES = 256, EXPIRY_UNIX_S = 1000 };

static void open_invited(struct roster *roster, uint32_t uses)
{
    struct error error;
    assert_true(roster_open(roster, ".", "hub", &error));
    assert_true(roster_invite(roster, digest_of("s", 1), LINK_WORKER, uses, EXPIRY_UNIX_S, &error));
}

static bool enrol(struct roster *roster, const char *name, uint64_t now_unix_s, struct error *error)
{
    const struct roster_request request = {
        .secret_hash = digest_of("s", 1), .key_hash = digest_of(name, strlen(name)), .name = name};
    return roster_enrol(roster, &request, now_unix_s, &(bool){false}, error) != NULL;
}

static void spoil(off_t offset)
{
    const int fd = open("roster", O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, "spoilt", 6, offset), 6);
    close(fd);
}

static void a_token_expires_for_newcomers_only(void **state)
{
    (void)state;
    struct roster roster;
    struct error error;
    open_invited(&roster, 0);
    assert_true(enrol(&roster, "a", EXPIRY_UNIX_S - 1, &error));
    assert_false(enrol(&roster, "b", EXPIRY_UNIX_S, &error));
    assert_contains(error.text, "expired");
    assert_true(enrol(&roster, "a", EXPIRY_UNIX_S, &error));
    assert_false(enrol(&roster, "\033[2J", 0, &error));
    assert_false(roster_invite(&roster, digest_of("t", 1), LINK_COORDINATOR, 1, 0, &error));
    roster_close(&roster);
}

static void a_full_disk_spends_nothing(void **state)
{
    (void)state;
    struct roster roster;
    struct error error;
    open_invited(&roster, 1);
    workspace_limit_files(RECORD_BYTES + 100);
    const bool enrolled = enrol(&roster, "a", 0, &error);
    workspace_limit_files(RLIM_INFINITY);
    assert_false(enrolled);
    assert_contains(error.text, "cannot write");
    assert_true(enrol(&roster, "b", 0, &error));
    roster_close(&roster);
    assert_true(roster_open(&roster, ".", "hub", &error));
    assert_int_equal(roster.nodes.count, 1);
    roster_close(&roster);
}

static void only_the_last_record_may_be_torn(void **state)
{
    (void)state;
    struct roster roster;
    struct error error;
    open_invited(&roster, 1);
    assert_true(enrol(&roster, "a", 0, &error));
    roster_close(&roster);
    spoil(RECORD_BYTES + 100);
    assert_true(roster_open(&roster, ".", "hub", &error));
    assert_true(enrol(&roster, "b", 0, &error));
    roster_close(&roster);
    spoil(100);
    assert_false(roster_open(&roster, ".", "hub", &error));
    assert_contains(error.text, "damaged at record 1");
    roster_close(&roster);
}

static void its_size_is_bounded(void **state)
{
    (void)state;
    struct roster roster;
    struct error error;
    open_invited(&roster, 0);
    while (roster.nodes.count < GATEWAY_MAX_NODES)
        deque_push_back(&roster.nodes, alloc_zeroed(1, 1));
    assert_false(enrol(&roster, "a", 0, &error));
    assert_contains(error.text, "limit of 100000 nodes");
    while (roster.invitations.count < GATEWAY_MAX_INVITATIONS)
        map_put(&roster.invitations, roster.invitations.count, alloc_zeroed(1, 1));
    assert_false(roster_invite(&roster, digest_of("t", 1), LINK_USER, 1, 0, &error));
    assert_contains(error.text, "limit of 100000 tokens");
    roster_close(&roster);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(a_token_expires_for_newcomers_only),
        WORKSPACE_TEST(a_full_disk_spends_nothing),
        WORKSPACE_TEST(only_the_last_record_may_be_torn),
        WORKSPACE_TEST(its_size_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
