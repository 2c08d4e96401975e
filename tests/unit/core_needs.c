/* Properties of the count of resources, on drawn workers and tasks. */
#include "unit.h"

#include "base/alloc.h"
#include "core/needs.h"
#include "wire/amount.h"

#include <stdlib.h>

enum { CPUS, MEMORY, LICENCES, RESOURCES };
enum { ROUNDS = 2000, KINDS = 6, STEPS = 40 };

static char *const names[RESOURCES] = {AMOUNT_CPUS, AMOUNT_MEMORY, "licences"};
static const uint64_t units[RESOURCES] = {AMOUNT_PER_CPU / 2, 1, 1};

struct amounts {
    Wire__Amount each[RESOURCES];
    Wire__Amount *list[RESOURCES];
    size_t count;
};

struct kind {
    struct amounts of_job, of_task;
    Wire__Job job;
    Wire__TaskSpec own;
    struct needs needs;
    uint64_t truth[RESOURCES];
    uint64_t running;
};

struct round {
    unsigned short seed[3];
    struct amounts supply;
    Wire__Hello worker;
    struct kind kinds[KINDS];
    struct usage usage;
};

static uint64_t draw(struct round *round, uint64_t count)
{
    return (uint64_t)nrand48(round->seed) % count;
}

static uint64_t add_amount(struct amounts *amounts, size_t resource, uint64_t count)
{
    Wire__Amount *amount = amounts->list[amounts->count++] = &amounts->each[resource];
    wire__amount__init(amount);
    amount->name = names[resource];
    return amount->amount = count * units[resource];
}

static void draw_kind(struct round *round, struct kind *kind)
{
    const bool has_own = draw(round, 2);
    for (size_t i = 0; i < RESOURCES; i++) {
        if (draw(round, 2))
            kind->truth[i] = add_amount(&kind->of_job, i, draw(round, 9));
        if (has_own && draw(round, 2))
            kind->truth[i] = add_amount(&kind->of_task, i, draw(round, 9));
    }
    kind->job.needs = kind->of_job.list;
    kind->job.n_needs = kind->of_job.count;
    kind->own.needs = kind->of_task.list;
    kind->own.n_needs = kind->of_task.count;
    kind->needs = (struct needs){&kind->job, has_own ? &kind->own : NULL};
}

static void for_each_round(void (*check)(struct round *))
{
    for (int number = 0; number < ROUNDS; number++) {
        struct round round = {.seed = {1, (unsigned short)number, 3}, .worker = WIRE__HELLO__INIT};
        for (size_t i = 0; i < RESOURCES; i++)
            add_amount(&round.supply, i, 2 + 2 * draw(&round, 8));
        round.worker.slots = 1 + (uint32_t)draw(&round, 12);
        round.worker.resources = round.supply.list;
        round.worker.n_resources = RESOURCES;
        for (size_t i = 0; i < KINDS; i++)
            draw_kind(&round, &round.kinds[i]);
        check(&round);
        usage_free(&round.usage);
    }
}

static bool has_room(const struct round *round, const struct kind *kind)
{
    return usage_has_room(&round->usage, kind->needs, &round->worker);
}

static void count(struct round *round, struct kind *kind, int sign)
{
    usage_count(&round->usage, kind->needs, sign);
    kind->running += (uint64_t)sign;
}

static void start_or_end_one(struct round *round)
{
    struct kind *kind = &round->kinds[draw(round, KINDS)];
    if (kind->running && draw(round, 2))
        count(round, kind, -1);
    else if (has_room(round, kind))
        count(round, kind, 1);
}

static void check_own_needs(struct round *round)
{
    const struct kind *kind = &round->kinds[0];
    size_t cursor = 0, left = 0;
    for (size_t i = 0; i < RESOURCES; i++) {
        assert_int_equal(needs_amount(kind->needs, names[i]), kind->truth[i]);
        left += kind->truth[i] > 0;
    }
    for (const Wire__Amount *need; (need = needs_next(kind->needs, &cursor)); left--)
        assert_int_equal(need->amount, needs_amount(kind->needs, need->name));
    assert_int_equal(left, 0);
}

static void own_needs_replace_those_of_the_job(void **state)
{
    (void)state;
    for_each_round(check_own_needs);
}

static void check_bounds(struct round *round)
{
    for (size_t step = 0; step < STEPS; step++) {
        start_or_end_one(round);
        assert_in_range(round->usage.tasks, 0, round->worker.slots);
        for (size_t i = 0; i < RESOURCES; i++) {
            uint64_t used = 0;
            for (const struct kind *kind = round->kinds; kind < round->kinds + KINDS; kind++)
                used += kind->running * kind->truth[i];
            assert_in_range(used, 0, round->supply.each[i].amount);
        }
        for (const struct kind *kind = round->kinds; kind < round->kinds + KINDS; kind++)
            if (kind->running && kind->truth[CPUS] == round->supply.each[CPUS].amount)
                assert_int_equal(round->usage.tasks, 1);
    }
}

static void nothing_is_given_twice_and_all_cores_are_shared_with_none(void **state)
{
    (void)state;
    for_each_round(check_bounds);
}

static void check_fit(struct round *round)
{
    for (size_t step = 0; step < STEPS; step++)
        start_or_end_one(round);
    for (size_t i = 0; i < KINDS; i++)
        while (round->kinds[i].running)
            count(round, &round->kinds[i], -1);
    struct kind *kind = &round->kinds[0];
    while (has_room(round, kind))
        count(round, kind, 1);
    assert_int_equal(kind->running, needs_fit(kind->needs, &round->worker));
}

static void an_emptied_worker_has_room_for_just_those_that_fit(void **state)
{
    (void)state;
    for_each_round(check_fit);
}

/* The task that fills in outlasts all the others, which end in a drawn order. */
static void check_filling_in(struct round *round)
{
    for (size_t step = 0; step < STEPS; step++)
        start_or_end_one(round);
    const struct kind *waiting = &round->kinds[0], *small = &round->kinds[1];
    if (!has_room(round, small) ||
        usage_delays(&round->usage, small->needs, waiting->needs, &round->worker))
        return;
    while (round->usage.tasks && !has_room(round, waiting)) {
        struct kind *kind = &round->kinds[draw(round, KINDS)];
        if (kind->running)
            count(round, kind, -1);
    }
    const bool had_room = has_room(round, waiting);
    usage_count(&round->usage, small->needs, 1);
    assert_int_equal(has_room(round, waiting), had_room);
}

static void a_task_that_may_fill_in_never_delays_the_waiting_one(void **state)
{
    (void)state;
    for_each_round(check_filling_in);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_needs_replace_those_of_the_job),
        cmocka_unit_test(nothing_is_given_twice_and_all_cores_are_shared_with_none),
        cmocka_unit_test(an_emptied_worker_has_room_for_just_those_that_fit),
        cmocka_unit_test(a_task_that_may_fill_in_never_delays_the_waiting_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
