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
    *admissions = (struct admissions){"hub", "root", apply_to, .context = copy};
    assert_true(admissions_invite(admissions, digest_of("s", 1),
                                  (struct gateway_terms){LINK_WORKER, .uses = uses}, EXPIRY_UNIX_S,
                                  &error));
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

static size_t revoke_name(struct admissions *admissions, const char *name)
{
    struct deque revoked = {0};
    struct error error;
    assert_true(admissions_revoke(admissions, name, &revoked, &error));
    const size_t count = revoked.count;
    deque_free(&revoked, NULL);
    return count;
}

static void invite_user(struct admissions *admissions, const char *secret, const char *name)
{
    struct error error;
    assert_true(admissions_invite(admissions, digest_of(secret, strlen(secret)),
                                  (struct gateway_terms){LINK_USER, .name = name}, 0, &error));
}

/* With a key that is new each time. */
static const struct gateway_node *log_in(struct admissions *admissions, const char *secret,
                                         const char *name, bool is_default, struct error *error)
{
    const uint64_t id = admissions->nodes.count + 1;
    const struct admissions_request request = {digest_of(secret, strlen(secret)),
                                               digest_of(&id, sizeof id),
                                               id,
                                               name,
                                               is_default,
                                               .as_user = true};
    return admissions_enrol(admissions, &request, 0, &(bool){false}, error);
}

static void a_named_token_decides_the_owner(void **state)
{
    (void)state;
    struct admissions admissions, copy = {0};
    struct error error;
    open_invited(&admissions, 0, &copy);
    invite_user(&admissions, "t", "ann");
    assert_string_equal(log_in(&admissions, "t", "laptop", true, &error)->name, "ann@laptop");
    assert_string_equal(log_in(&admissions, "t", "bob", false, &error)->owner, "ann");
    assert_string_equal(log_in(&admissions, "t", "laptop", true, &error)->name, "ann@laptop-2");
    assert_int_equal(revoke_name(&admissions, "ann@laptop"), 1);
    assert_int_equal(revoke_name(&admissions, "ann"), 2);
    assert_null(log_in(&copy, "t", "desk", true, &error));
    assert_contains(error.text, "the token was revoked");
    admissions_free(&copy);
    admissions_free(&admissions);
}

static void a_user_cannot_choose_the_name_of_an_owner(void **state)
{
    (void)state;
    struct admissions admissions;
    struct error error;
    open_invited(&admissions, 0, NULL);
    invite_user(&admissions, "t", "ann");
    invite_user(&admissions, "u", NULL);
    assert_string_equal(log_in(&admissions, "u", "bob", false, &error)->owner, "bob");
    assert_int_equal(revoke_name(&admissions, "bob"), 1);
    static const char *const owners[] = {"ann", "bob", "root"};
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        assert_null(log_in(&admissions, "u", owners[i], false, &error));
        assert_contains(error.text, "is another user's");
    }
    assert_string_equal(log_in(&admissions, "u", "bob", true, &error)->owner, "bob-2");
    admissions_free(&admissions);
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
    assert_false(admissions_invite(&admissions, digest_of("t", 1),
                                   (struct gateway_terms){.role = LINK_COORDINATOR + 1}, 0,
                                   &error));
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
    assert_int_equal(revoke_name(&admissions, "a"), 1);
    assert_int_equal(copy.nodes.count, 2);
    assert_false(enrol(&copy, "a", 0, &error));
    assert_contains(error.text, "a was revoked, and the token is already used up");
    assert_true(enrol(&copy, "b", 0, &error));
    admissions_free(&copy);
    admissions_free(&admissions);
}

enum { ROUND_MS = 10, LIMIT_MS = 3 * ROUND_MS };

static bool is_first(void *context, uint64_t id)
{
    (void)context;
    return id == 1;
}

static void count_forgotten(void *count, const struct gateway_node *node)
{
    (void)node;
    ++*(size_t *)count;
}

/* Only the node with the id 1 is present. Returns how many are forgotten. */
static size_t age(struct admissions *admissions, size_t rounds, uint64_t now_unix_s)
{
    size_t count = 0;
    while (rounds--)
        admissions_age(
            admissions,
            &(struct gateway_ageing){ROUND_MS, LIMIT_MS, &count, is_first, count_forgotten},
            now_unix_s);
    return count;
}

static void it_forgets_absent_workers_and_keeps_what_guards_others(void **state)
{
    (void)state;
    struct admissions admissions, copy = {0};
    struct error error;
    open_invited(&admissions, 3, &copy);
    admissions_keep_owner(&admissions);
    assert_true(enrol(&admissions, "here", 5, &error));
    assert_true(enrol(&admissions, "gone", 7, &error));
    assert_true(enrol(&admissions, "back", 9, &error));
    invite_user(&admissions, "t", "ann");
    invite_user(&admissions, "u", NULL);
    const uint64_t login = log_in(&admissions, "t", "laptop", true, &error)->id;
    assert_non_null(log_in(&admissions, "u", "bob", false, &error));
    assert_int_equal(revoke_name(&admissions, "bob"), 1);

    assert_int_equal(age(&admissions, 3, 0), 0);
    admissions_note_return(&admissions, 3);
    copy.changed = apply_to; /* from here on, the one that a restart would make */
    assert_int_equal(age(&copy, 1, 0), 2);
    assert_non_null(map_get(&copy.by_id, 3));
    assert_int_equal(age(&admissions, 1, 0), 2);
    assert_int_equal(copy.nodes.count, 3);
    assert_int_equal(copy.forgotten_before, 8);
    assert_false(enrol(&copy, "gone", 0, &error));
    assert_contains(error.text, "used up");

    assert_int_equal(age(&admissions, 10, 0), 1);
    assert_non_null(map_get(&copy.by_id, login));
    static const char *const owners[] = {"ann", "bob", "root"};
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        assert_null(log_in(&copy, "u", owners[i], false, &error));
        assert_contains(error.text, "is another user's");
    }
    /* The clock has gone back. */
    assert_int_equal(log_in(&copy, "u", "cy", false, &error)->enrolled_unix_s, 10);
    admissions_free(&copy);
    admissions_free(&admissions);
}

static void it_takes_more_in_its_life_than_at_a_time(void **state)
{
    (void)state;
    enum { BATCH = 1000 };
    struct admissions admissions = {"hub", "root", .changed = apply_to};
    struct error error;
    for (uint64_t id = 2; id < GATEWAY_MAX_NODES + 2 * BATCH; id++) {
        char name[24];
        snprintf(name, sizeof name, "n%d", (int)(id % BATCH));
        const struct digest hash = digest_of(&id, sizeof id);
        const struct admissions_request request = {hash, hash, id, .name = name};
        assert_true(
            admissions_invite(&admissions, hash, (struct gateway_terms){.uses = 1}, 0, &error));
        assert_non_null(admissions_enrol(&admissions, &request, id, &(bool){false}, &error));
        if (id % BATCH == 0) {
            admissions_age(&admissions,
                           &(struct gateway_ageing){2, 1, &(size_t){0}, is_first, count_forgotten},
                           id);
            assert_int_equal(admissions.nodes.count + admissions.invitations.count, 0);
        }
    }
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
    assert_false(admissions_invite(&admissions, digest_of("t", 1),
                                   (struct gateway_terms){.role = LINK_USER}, 0, &error));
    assert_contains(error.text, "limit of 100000 tokens");
    admissions_free(&admissions);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(a_token_expires_for_newcomers_only),
        WORKSPACE_TEST(its_changes_rebuild_it),
        WORKSPACE_TEST(a_named_token_decides_the_owner),
        WORKSPACE_TEST(a_user_cannot_choose_the_name_of_an_owner),
        WORKSPACE_TEST(it_forgets_absent_workers_and_keeps_what_guards_others),
        WORKSPACE_TEST(it_takes_more_in_its_life_than_at_a_time),
        WORKSPACE_TEST(its_size_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
