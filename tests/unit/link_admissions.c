#include "workspace.h"

#include "link/admissions.h"

enum { EXPIRY_UNIX_S = 1000 };

static void apply_to(void *copy, const Wire__AdmissionChange *change)
{
    if (copy)
        assert_true(admissions_apply(copy, change));
}

static void open_invited(struct admissions *admissions, uint32_t uses, struct admissions *copy)
{
    struct error error;
    *admissions = (struct admissions){"hub", apply_to, .context = copy};
    assert_true(
        admissions_invite(admissions, digest_of("s", 1), LINK_WORKER, uses, EXPIRY_UNIX_S, &error));
}

static bool enrol(struct admissions *admissions, const char *name, uint64_t now_unix_s,
                  struct error *error)
{
    const struct admissions_request request = {.secret_hash = digest_of("s", 1),
                                               .key_hash = digest_of(name, strlen(name)),
                                               .new_id = admissions->nodes.count + 1,
                                               .name = name};
    return admissions_enrol(admissions, &request, now_unix_s, &(bool){false}, error) != NULL;
}

static void a_token_expires_for_newcomers_only(void **state)
{
    (void)state;
    struct admissions admissions;
    struct error error;
    open_invited(&admissions, 0, NULL);
    assert_true(enrol(&admissions, "a", EXPIRY_UNIX_S - 1, &error));
    assert_false(enrol(&admissions, "b", EXPIRY_UNIX_S, &error));
    assert_contains(error.text, "expired");
    assert_true(enrol(&admissions, "a", EXPIRY_UNIX_S, &error));
    assert_false(enrol(&admissions, "\033[2J", 0, &error));
    assert_false(admissions_invite(&admissions, digest_of("t", 1), LINK_COORDINATOR, 1, 0, &error));
    admissions_free(&admissions);
}

static void its_changes_rebuild_it(void **state)
{
    (void)state;
    struct admissions admissions, copy = {0};
    struct error error;
    open_invited(&admissions, 2, &copy);
    assert_true(enrol(&admissions, "a", 0, &error));
    assert_true(enrol(&admissions, "b", 0, &error));
    assert_non_null(admissions_revoke(&admissions, "a", &error));
    assert_int_equal(copy.nodes.count, 2);
    assert_false(enrol(&copy, "a", 0, &error));
    assert_contains(error.text, "a was revoked, and the token is already used up");
    assert_true(enrol(&copy, "b", 0, &error));
    admissions_free(&copy);
    admissions_free(&admissions);
}

static void its_size_is_bounded(void **state)
{
    (void)state;
    struct admissions admissions;
    struct error error;
    open_invited(&admissions, 0, NULL);
    while (admissions.nodes.count < GATEWAY_MAX_NODES)
        deque_push_back(&admissions.nodes, alloc_zeroed(1, 1));
    assert_false(enrol(&admissions, "a", 0, &error));
    assert_contains(error.text, "limit of 100000 nodes");
    while (admissions.invitations.count < GATEWAY_MAX_INVITATIONS)
        map_put(&admissions.invitations, admissions.invitations.count, alloc_zeroed(1, 1));
    assert_false(admissions_invite(&admissions, digest_of("t", 1), LINK_USER, 1, 0, &error));
    assert_contains(error.text, "limit of 100000 tokens");
    admissions_free(&admissions);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(a_token_expires_for_newcomers_only),
        WORKSPACE_TEST(its_changes_rebuild_it),
        WORKSPACE_TEST(its_size_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
