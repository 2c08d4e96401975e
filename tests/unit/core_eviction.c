/* Which attempt a worker stops, for each state of its machine's memory. */
#include "unit.h"

#include "core/worker/worker.h"
#include "wire/amount.h"

#define M (UINT64_C(1) << 20)

/* The machine has 10,000M, and so a margin of 200M. */
enum { TOTAL_M = 10000, MAX_TASKS = 3 };

/* In megabytes. Each task has started after the one before it. */
struct scene {
    uint64_t free, swap, declared, memfree, limit;
    struct {
        uint64_t reserved, used;
    } tasks[MAX_TASKS];
    uint64_t owner_takes; /* after that sample; with 1, all stays as it was */
};

struct verdict {
    uint32_t slot; /* 0 if all go on */
    enum attempt_fate fate;
};

static struct verdict judge(struct scene scene)
{
    struct outbox outbox = {.now_ms = 1000};
    Wire__Amount supply = {PROTOBUF_C_MESSAGE_INIT(&wire__amount__descriptor), AMOUNT_MEMORY,
                           scene.declared * M};
    Wire__Hello capacity = WIRE__HELLO__INIT;
    capacity.declares_memory = scene.declared > 0;
    capacity.resources = (Wire__Amount *[]){&supply};
    capacity.n_resources = 1;
    Wire__Task task = WIRE__TASK__INIT;
    Wire__Job specs[MAX_TASKS];
    Wire__Amount needs[MAX_TASKS], *need_lists[MAX_TASKS];
    struct worker_job jobs[MAX_TASKS];
    struct attempt attempts[MAX_TASKS] = {0};
    uint64_t used_bytes[MAX_TASKS];
    uint32_t count = 0;
    for (; count < MAX_TASKS && scene.tasks[count].used; count++) {
        needs[count] = supply;
        needs[count].amount = scene.tasks[count].reserved * M;
        need_lists[count] = &needs[count];
        specs[count] =
            (Wire__Job){PROTOBUF_C_MESSAGE_INIT(&wire__job__descriptor),
                        .needs = &need_lists[count], .n_needs = 1,
                        .min_free_bytes = scene.memfree * M, .memory_limit_bytes = scene.limit * M};
        jobs[count] = (struct worker_job){.spec = &specs[count]};
        attempts[count] = (struct attempt){&jobs[count], &task, .start_ms = count};
        used_bytes[count] = scene.tasks[count].used * M;
    }
    struct worker worker = {&outbox, &capacity,
                            .slots = {.attempts = attempts, .count = MAX_TASKS, .used = count}};
    Wire__MemorySample sample = {PROTOBUF_C_MESSAGE_INIT(&wire__memory_sample__descriptor),
                                 .total_bytes = TOTAL_M * M,
                                 .free_bytes = scene.free * M,
                                 .spare_bytes = (scene.free + scene.swap) * M,
                                 .slots = (uint32_t[]){1, 2, 3},
                                 .n_slots = count,
                                 .used_bytes = used_bytes};
    eviction_judge(&worker, &sample);
    sample.free_bytes -= scene.owner_takes * M;
    sample.spare_bytes -= scene.owner_takes * M;
    eviction_judge(&worker, &sample); /* which must not stop a second one meanwhile */
    if (scene.owner_takes)
        eviction_yield(&worker);
    struct verdict verdict = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (attempts[i].fate == ATTEMPT_RUNNING)
            continue;
        assert_int_equal(verdict.slot, 0);
        verdict = (struct verdict){i + 1, attempts[i].fate};
    }
    outbox_free(&outbox);
    return verdict;
}

#define expect_stop(wanted_slot, wanted_fate, ...)                                                 \
    do {                                                                                           \
        const struct verdict verdict = judge((struct scene){__VA_ARGS__});                         \
        assert_int_equal(verdict.slot, wanted_slot);                                               \
        assert_int_equal(verdict.fate, wanted_fate);                                               \
    } while (0)
#define expect_calm(...) expect_stop(0, ATTEMPT_RUNNING, __VA_ARGS__)

static void the_furthest_over_stops_and_not_the_largest_or_youngest(void **state)
{
    (void)state;
    expect_stop(2, ATTEMPT_SHORT_OF_MEMORY, .free = 199,
                .tasks = {{4000, 4500}, {1000, 3000}, {0, 1500}});
    expect_stop(3, ATTEMPT_SHORT_OF_MEMORY, .free = 199,
                .tasks = {{4000, 4500}, {2000, 3000}, {0, 1500}});
}

static void nothing_stops_while_there_is_memory_or_swap(void **state)
{
    (void)state;
    expect_calm(.free = 200, .tasks = {{100, 9000}, {100, 500}});
    expect_calm(.free = 10, .swap = 1000, .tasks = {{100, 9000}});
}

static void small_tasks_and_those_within_their_reservations_are_not_the_cause(void **state)
{
    (void)state;
    expect_calm(.free = 10, .tasks = {{0, 30}, {0, 30}, {0, 30}});
    expect_calm(.free = 10, .tasks = {{4000, 3900}, {4000, 4000}});
}

static void a_task_that_has_most_of_a_full_machine_stops_whatever_it_reserved(void **state)
{
    (void)state;
    expect_stop(2, ATTEMPT_SHORT_OF_MEMORY, .free = 10, .tasks = {{0, 5}, {TOTAL_M, 9000}});
}

static void a_declared_amount_is_all_that_the_tasks_get(void **state)
{
    (void)state;
    expect_calm(.free = 5000, .declared = 100, .tasks = {{60, 50}, {0, 50}});
    expect_stop(2, ATTEMPT_SHORT_OF_MEMORY, .free = 5000, .declared = 100,
                .tasks = {{60, 61}, {0, 40}});
}

static void a_limit_holds_however_much_is_free(void **state)
{
    (void)state;
    expect_stop(2, ATTEMPT_OVER_LIMIT, .free = 5000, .limit = 100, .tasks = {{0, 100}, {0, 101}});
}

static void memfree_stops_the_youngest_unless_one_is_over_and_never_the_last(void **state)
{
    (void)state;
    expect_calm(.free = 1000, .memfree = 2000, .tasks = {{0, 3000}, {0, 10}});
    expect_stop(2, ATTEMPT_EVICTED, .free = 999, .memfree = 2000, .tasks = {{0, 3000}, {0, 10}});
    expect_stop(1, ATTEMPT_SHORT_OF_MEMORY, .free = 999, .memfree = 2000,
                .tasks = {{100, 3000}, {100, 10}});
    expect_calm(.free = 999, .memfree = 2000, .tasks = {{100, 3000}});
}

static void a_yield_for_memory_counts_against_a_task_only_if_the_tasks_took_it(void **state)
{
    (void)state;
    expect_stop(1, ATTEMPT_SHORT_OF_MEMORY, .free = 900, .owner_takes = 1,
                .tasks = {{0, 6000}, {0, 10}});
    expect_stop(1, ATTEMPT_SHORT_OF_MEMORY, .free = 900, .owner_takes = 1, .tasks = {{8000, 4000}});
    expect_calm(.free = 3000, .owner_takes = 2100, .tasks = {{0, 6000}});
    expect_calm(.free = 900, .owner_takes = 1, .tasks = {{0, 10}});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_furthest_over_stops_and_not_the_largest_or_youngest),
        cmocka_unit_test(nothing_stops_while_there_is_memory_or_swap),
        cmocka_unit_test(small_tasks_and_those_within_their_reservations_are_not_the_cause),
        cmocka_unit_test(a_task_that_has_most_of_a_full_machine_stops_whatever_it_reserved),
        cmocka_unit_test(a_declared_amount_is_all_that_the_tasks_get),
        cmocka_unit_test(a_limit_holds_however_much_is_free),
        cmocka_unit_test(memfree_stops_the_youngest_unless_one_is_over_and_never_the_last),
        cmocka_unit_test(a_yield_for_memory_counts_against_a_task_only_if_the_tasks_took_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
