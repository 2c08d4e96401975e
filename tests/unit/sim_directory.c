#include "unit.h"

#include "transcript.h"

#include "core/directory/directory.h"
#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <math.h>

struct finding {
    bool over;
    size_t count;
    uint64_t newest;
};

static struct computer *worker_at(const struct sim *sim, size_t number)
{
    return deque_at(&sim->nodes, number);
}

static struct directory *directory_of(const struct computer *computer)
{
    return core_directory(computer->core);
}

static void poke(struct computer *computer)
{
    computer_step(computer, &(struct event){.kind = EVENT_TIMER});
}

static void post(struct computer *computer, const char *name, uint64_t lifetime_ms)
{
    Wire__Notice notice = WIRE__NOTICE__INIT;
    notice.name = proto_borrow(name);
    assert_true(directory_post(directory_of(computer), &notice, lifetime_ms));
    poke(computer);
}

static void on_found(void *context, Wire__Notice *const *notices, size_t count)
{
    *(struct finding *)context = (struct finding){true, count, count ? notices[0]->node : 0};
}

static void await(struct computer *computer, const struct finding *finding)
{
    poke(computer);
    for (int waited_ms = 0; !finding->over && waited_ms <= 4010; waited_ms += 10)
        pool_skip(computer->sim, 10);
    assert_true(finding->over);
}

static struct finding query(struct computer *computer, const char *name)
{
    struct finding finding = {0};
    directory_query(directory_of(computer), name, on_found, &finding);
    await(computer, &finding);
    return finding;
}

/* With ring, each worker also links to the next two, as they do once the coordinator is away. */
static struct sim *pool_of(size_t workers, bool ring)
{
    struct sim *sim = pool_new();
    sim->large = true;
    for (size_t i = 0; i < workers; i++)
        computer_add(sim, 1);
    for (size_t i = 1; i <= workers; i++) {
        sim_link_plan(worker_at(sim, i), sim->hub);
        for (size_t step = 0; ring && step < 2; step++)
            sim_link_plan(worker_at(sim, i), worker_at(sim, (i + step) % workers + 1));
        computer_boot(worker_at(sim, i));
    }
    pool_skip(sim, SECOND_MS);
    post(sim->hub, "first", 1);
    pool_skip(sim, SECOND_MS);
    return sim;
}

static uint64_t count_messages(const struct sim *sim)
{
    uint64_t messages = 0;
    for (size_t i = 0; i < sim->nodes.count; i++)
        messages += directory_of(worker_at(sim, i))->messages;
    return messages;
}

static void every_node_finds_every_other(void **state)
{
    (void)state;
    for (size_t workers = 0; workers <= 11; workers++) {
        struct sim *sim = pool_of(workers, false);
        for (size_t i = 0; i <= workers; i++)
            post(worker_at(sim, i), "all", 0);
        pool_skip(sim, 100);
        for (size_t i = 0; i <= workers; i++)
            assert_int_equal(query(worker_at(sim, i), "all").count, workers + 1);
        assert_int_equal(query(sim->hub, "none").count, 0);
        sim_free(sim);
    }
}

static void entries_end_when_withdrawn_or_expired_and_then_all_is_quiet(void **state)
{
    (void)state;
    struct sim *sim = pool_of(9, false);
    struct computer *poster = worker_at(sim, 2), *asker = worker_at(sim, 7);
    post(poster, "brief", SECOND_MS);
    post(poster, "standing", 0);
    pool_skip(sim, 100);
    assert_int_equal(query(asker, "brief").newest, poster->node);
    pool_skip(sim, 2ULL * DIRECTORY_EXPIRY_MS);
    assert_int_equal(query(asker, "brief").count, 0);
    assert_int_equal(query(asker, "standing").newest, poster->node);
    directory_withdraw(directory_of(poster), "standing");
    poke(poster);
    pool_skip(sim, 100);
    assert_int_equal(query(asker, "standing").count, 0);
    pool_skip(sim, 2ULL * DIRECTORY_EXPIRY_MS);
    const uint64_t steps = sim->steps;
    pool_skip(sim, HOUR_MS);
    assert_int_equal(sim->steps, steps);
    sim_free(sim);
}

static void entries_follow_the_members(void **state)
{
    (void)state;
    struct sim *sim = pool_of(8, false);
    post(worker_at(sim, 1), "leaves", 0);
    post(worker_at(sim, 2), "restarts", 0);
    post(worker_at(sim, 3), "stays", 0);
    pool_skip(sim, 100);
    computer_stop(worker_at(sim, 1), COMPUTER_IS_KILLED);
    computer_stop(worker_at(sim, 2), COMPUTER_IS_KILLED);
    computer_boot(worker_at(sim, 2));
    for (int i = 0; i < 9; i++)
        assert_int_equal(query(pool_join(sim, 1), "stays").newest, worker_at(sim, 3)->node);
    pool_skip(sim, 3ULL * SECOND_MS);
    for (size_t i = 2; i < sim->nodes.count; i++) {
        assert_int_equal(query(worker_at(sim, i), "leaves").count, 0);
        assert_int_equal(query(worker_at(sim, i), "restarts").count, 0);
        assert_int_equal(query(worker_at(sim, i), "stays").count, 1);
    }
    sim_free(sim);
}

static void channels_to_members_that_have_left_are_freed(void **state)
{
    (void)state;
    struct sim *sim = pool_of(1, false);
    struct computer *stayer = worker_at(sim, 1);
    post(stayer, "stays", 0);
    for (int i = 0; i < 40; i++) {
        struct computer *guest = pool_join(sim, 1);
        pool_skip(sim, SECOND_MS);
        assert_int_equal(query(guest, "stays").count, 1);
        pool_skip(sim, 3ULL * SECOND_MS); /* so that nothing is owed on the channel */
        computer_stop(guest, COMPUTER_QUITS);
        pool_skip(sim, 30ULL * SECOND_MS);
    }
    assert_in_range(core_overlay(stayer->core)->channels.count, 0, 4);
    sim_free(sim);
}

static void a_service_that_moves_is_found_with_the_coordinator_down(void **state)
{
    (void)state;
    struct sim *sim = pool_of(16, true);
    post(worker_at(sim, 5), "service", 0);
    pool_skip(sim, 100);
    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    pool_skip(sim, 5ULL * SECOND_MS);
    assert_int_equal(query(worker_at(sim, 12), "service").newest, worker_at(sim, 5)->node);
    computer_stop(worker_at(sim, 5), COMPUTER_LOSES_POWER);
    pool_skip(sim, 15ULL * SECOND_MS);
    post(worker_at(sim, 9), "service", 0);
    pool_skip(sim, 100);
    assert_int_equal(query(worker_at(sim, 12), "service").newest, worker_at(sim, 9)->node);
    pool_skip(sim, DIRECTORY_EXPIRY_MS);
    /* The dead node is still in the grid, and in the new poster's row or some asker's column. */
    for (size_t i = 1; i <= 16; i++)
        if (i != 5) {
            const struct finding finding = query(worker_at(sim, i), "service");
            assert_int_equal(finding.count, 1);
            assert_int_equal(finding.newest, worker_at(sim, 9)->node);
        }
    sim_free(sim);
}

static uint64_t price_query(struct sim *sim, const char *name)
{
    const uint64_t before = count_messages(sim);
    assert_int_equal(query(worker_at(sim, 30), name).count, 1);
    return (count_messages(sim) - before) / 2;
}

static uint32_t size_of(struct sim *sim, enum layout_set which, const char *name)
{
    return layout_pick(&directory_of(worker_at(sim, 30))->layout, which, name, 0);
}

static void query_often(struct sim *sim, const char *name)
{
    for (size_t i = 0; i < 200; i++)
        assert_int_equal(query(worker_at(sim, i % 30 + 1), name).count, 1);
    pool_skip(sim, 3ULL * SECOND_MS);
}

static void each_busy_name_has_its_own_shape_until_it_is_quiet(void **state)
{
    (void)state;
    struct sim *sim = pool_of(36, false);
    post(worker_at(sim, 1), "popular", 0);
    post(worker_at(sim, 3), "other", 0);
    pool_skip(sim, 100);
    assert_int_equal(price_query(sim, "popular"), 6);
    for (int i = 0; i < 200; i++)
        post(worker_at(sim, 2), "restless", 0);
    query_often(sim, "popular");
    assert_int_equal(price_query(sim, "popular"), 2);
    assert_int_equal(price_query(sim, "restless"), 18);
    assert_int_equal(size_of(sim, LAYOUT_ROW, "restless"), 2);
    assert_int_equal(price_query(sim, "other"), 6);
    pool_skip(sim, 600ULL * SECOND_MS);
    assert_int_equal(price_query(sim, "popular"), price_query(sim, "other"));
    sim_free(sim);
}

static void many_quiet_names_shape_their_class_in_bounded_memory(void **state)
{
    (void)state;
    struct sim *sim = pool_of(36, false);
    struct directory *directory = directory_of(worker_at(sim, 5));
    for (int i = 0; i < 5000; i++) {
        char name[32];
        snprintf(name, sizeof name, "file:%d", i);
        directory_count(directory, name, 0, 1);
        assert_in_range(directory->usage.by_key.count, 1, 200);
    }
    poke(worker_at(sim, 5));
    pool_skip(sim, 3ULL * SECOND_MS);
    assert_int_equal(size_of(sim, LAYOUT_COLUMN, "file:new"), 2);
    assert_int_equal(size_of(sim, LAYOUT_COLUMN, "service:new"), 6);
    sim_free(sim);
}

/* While the poster is frozen, its notice is only in the old row. */
static void expect_found_during_change(struct sim *sim, const char *name)
{
    assert_int_equal(directory_of(worker_at(sim, 30))->layout.shapes.count, 2);
    for (size_t i = 8; i <= 36; i++)
        assert_int_equal(query(worker_at(sim, i), name).count, 1);
}

static void shapes_wait_for_a_frozen_poster(void **state)
{
    (void)state;
    struct sim *sim = pool_of(36, false);
    post(worker_at(sim, 1), "popular", 0);
    pool_skip(sim, 3ULL * SECOND_MS);
    computer_freeze(worker_at(sim, 1), 8ULL * SECOND_MS);
    directory_count(directory_of(worker_at(sim, 9)), "popular", 0, 1000);
    poke(worker_at(sim, 9));
    pool_skip(sim, SECOND_MS);
    expect_found_during_change(sim, "popular");
    pool_skip(sim, 10ULL * SECOND_MS);
    assert_int_equal(price_query(sim, "popular"), 2);
    sim_free(sim);
}

static size_t count_keepers(const struct sim *sim, const char *name)
{
    struct deque entries = {0};
    for (size_t i = 1; i < sim->nodes.count; i++)
        notice_table_read(&directory_of(worker_at(sim, i))->kept, name,
                          sim->now_ms + worker_at(sim, i)->clock_offset_ms, &entries);
    const size_t count = entries.count;
    deque_free(&entries, NULL);
    return count;
}

static void an_old_row_lets_go_when_no_lookup_can_be_on_its_way(void **state)
{
    (void)state;
    struct sim *sim = pool_of(36, false);
    for (int i = 0; i < 200; i++)
        post(worker_at(sim, 1), "restless", 0);
    for (int i = 0; i < 500 && size_of(sim, LAYOUT_ROW, "restless") != 2; i++)
        pool_skip(sim, 10);
    pool_skip(sim, DIRECTORY_PATIENCE_MS - 100);
    assert_int_equal(count_keepers(sim, "restless"), 6);
    pool_skip(sim, 200);
    assert_int_equal(count_keepers(sim, "restless"), 2);
    sim_free(sim);
}

static void a_restarted_coordinator_changes_shapes_as_carefully(void **state)
{
    (void)state;
    struct sim *sim = pool_of(36, true);
    for (int i = 0; i < 200; i++)
        post(worker_at(sim, 1), "restless", 0);
    pool_skip(sim, 3ULL * SECOND_MS);
    assert_int_equal(size_of(sim, LAYOUT_ROW, "restless"), 2);
    computer_freeze(worker_at(sim, 2), 8ULL * SECOND_MS);
    computer_stop(sim->hub, COMPUTER_IS_KILLED);
    computer_boot(sim->hub);
    post(sim->hub, "first", 1);
    pool_skip(sim, 3ULL * SECOND_MS);
    expect_found_during_change(sim, "restless");
    pool_skip(sim, 20ULL * SECOND_MS);
    assert_int_equal(price_query(sim, "restless"), 6);
    sim_free(sim);
}

static void bad_words_are_refused_or_ignored(void **state)
{
    (void)state;
    struct sim *sim = pool_of(4, false);
    struct computer *worker = worker_at(sim, 1);
    char name[DIRECTORY_MAX_NAME_BYTES + 2] = {0};
    Wire__Notice notice = WIRE__NOTICE__INIT;
    notice.name = memset(name, 'x', sizeof name - 1);
    assert_false(directory_post(directory_of(worker), &notice, 0));
    Wire__Layout ragged = WIRE__LAYOUT__INIT;
    ragged.nodes = (uint64_t[]){7};
    ragged.n_nodes = 1;
    Wire__Shapes shapes = WIRE__SHAPES__INIT;
    shapes.keys = (uint64_t[]){7};
    shapes.n_keys = 1;
    Wire__NameCount count = name_counts_key("sound");
    count.queries = NAN;
    for (uint32_t i = 0; i < 2 * wire__directory__kind__descriptor.n_values; i++) {
        Wire__Directory word = WIRE__DIRECTORY__INIT;
        word.kind = (Wire__Directory__Kind)wire__directory__kind__descriptor.values[i / 2].value;
        if ((word.kind >= WIRE__DIRECTORY__KIND__OFFER &&
             word.kind <= WIRE__DIRECTORY__KIND__FIND) ||
            word.kind >= WIRE__DIRECTORY__KIND__GRID)
            continue; /* only a program may send these */
        word.layout = i % 2 ? &ragged : NULL;
        word.epoch = directory_of(worker)->layout.list->epoch;
        word.shapes = &shapes;
        word.counts = (Wire__NameCount *[]){&count};
        word.n_counts = 1;
        directory_send(directory_of(sim->hub), worker->node, &word);
        directory_send(directory_of(worker), COORDINATOR_NODE, &word);
    }
    post(worker, "sound", 0);
    pool_skip(sim, 100);
    assert_int_equal(query(worker_at(sim, 4), "sound").newest, worker->node);
    sim_free(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_node_finds_every_other),
        cmocka_unit_test(entries_end_when_withdrawn_or_expired_and_then_all_is_quiet),
        cmocka_unit_test(entries_follow_the_members),
        cmocka_unit_test(channels_to_members_that_have_left_are_freed),
        cmocka_unit_test(a_service_that_moves_is_found_with_the_coordinator_down),
        cmocka_unit_test(each_busy_name_has_its_own_shape_until_it_is_quiet),
        cmocka_unit_test(many_quiet_names_shape_their_class_in_bounded_memory),
        cmocka_unit_test(shapes_wait_for_a_frozen_poster),
        cmocka_unit_test(an_old_row_lets_go_when_no_lookup_can_be_on_its_way),
        cmocka_unit_test(a_restarted_coordinator_changes_shapes_as_carefully),
        cmocka_unit_test(bad_words_are_refused_or_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
