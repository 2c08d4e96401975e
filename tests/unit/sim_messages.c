#include "protocol/message/parts.h"
#include "sim/rng.h"
#include "sim/trials/message_trial.h"
#include "unit.h"

#include <string.h>

static void the_trials_see_answers_failures_and_faults(void **state)
{
    (void)state;
    struct message_trial_report report = {0};
    struct error error = {0};
    for (uint64_t seed = 1001; seed <= 1100 && message_trial_play(seed, &report, &error); seed++) {
    }
    assert_string_equal(error.text, "");
    assert_true(report.answered > 1000);
    assert_true(report.failed > 100);
    assert_true(report.faults > 100);
}

static void keep_last(void *context, uint32_t to, const void *bytes, size_t size)
{
    (void)to, (void)size;
    memcpy(context, bytes, sizeof(struct messaging_frame));
}

/* Most fields are plausible, so that a frame gets past the first checks. */
static void no_frame_writes_outside_an_open_region(void **state)
{
    (void)state;
    struct rng rng = {1};
    size_t lost = 0, written = 0;
    for (int trial = 0; trial < 20000; trial++) {
        struct messaging messaging;
        struct messaging_frame sent;
        messaging_init(&messaging, &(struct messaging_plan){
                                       {&sent, .send = keep_last}, 0, 2, 64, .lossy = trial % 2});
        char memory[4][16] = {0};
        struct messaging_region regions[] = {{memory[1], 16, MESSAGING_READ, 0},
                                             {memory[2], 16, MESSAGING_WRITE, 0}};
        struct call call = {.to = {1, 1}, .regions = regions, .count = 2};
        call_begin(&messaging, &call, 1000);
        for (uint64_t number = 1; number <= 3; number++) {
            struct {
                struct messaging_frame frame;
                uint32_t body[16];
            } bytes = {{.number = number,
                        .received = rng_scale(&rng, 3),
                        .call = call.op.id,
                        .move = rng_scale(&rng, 3),
                        .offset = rng_scale(&rng, 20) - rng_one_in(&rng, 8),
                        .size = rng_scale(&rng, 20),
                        .port = (uint32_t)rng_between(&rng, 0, 1),
                        .region = (uint16_t)rng_scale(&rng, 3),
                        .kind = (uint8_t)rng_between(&rng, 0, MESSAGING_MOVED + 1)},
                       {0}};
            for (size_t i = 0; i < COUNT_OF(bytes.body); i++)
                bytes.body[i] = (uint32_t)rng_scale(&rng, 40);
            const size_t size = rng_one_in(&rng, 2) ? bytes.frame.size : rng_scale(&rng, 64);
            messaging_receive(&messaging, 1, &bytes,
                              sizeof bytes.frame + size - rng_one_in(&rng, 20));
        }
        lost += messaging_is_lost(&messaging, 1);
        written += regions[1].moved > 0;
        memset(memory[2], 0, 16);
        assert_memory_equal(memory, (char[sizeof memory]){0}, sizeof memory);
        messaging_leave(&messaging);
        messaging_free(&messaging);
    }
    assert_true(lost > 100 && written > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_trials_see_answers_failures_and_faults),
        cmocka_unit_test(no_frame_writes_outside_an_open_region),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
