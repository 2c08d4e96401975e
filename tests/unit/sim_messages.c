#include "protocol/message/parts.h"
#include "sim/rng.h"
#include "sim/trials/message_trial.h"
#include "unit.h"

#include <string.h>

static void the_trials_see_answers_failures_and_faults(void **state)
{
    (void)state;
    struct postal_report report = {0};
    struct error error = {""};
    for (uint64_t seed = 1001; seed <= 1100 && postal_play(seed, &report, &error); seed++) {
    }
    assert_string_equal(error.text, "");
    assert_true(report.answered > 1000);
    assert_true(report.failed > 100);
    assert_true(report.faults > 100);
}

static void keep_last(void *context, uint32_t to, const void *bytes, size_t size)
{
    (void)to, (void)size;
    memcpy(context, bytes, sizeof(struct post_frame));
}

/* Most fields are plausible, so that a frame gets past the first checks. */
static void no_frame_writes_outside_an_open_region(void **state)
{
    (void)state;
    struct dice dice = {1};
    size_t lost = 0, written = 0;
    for (int trial = 0; trial < 20000; trial++) {
        struct post post;
        struct post_frame sent;
        post_init(&post, &(struct post_plan){{&sent, keep_last, NULL}, 0, 2, 64, .lossy = true});
        char memory[4][16] = {0};
        struct post_region regions[] = {{memory[1], 16, POST_READ, 0},
                                        {memory[2], 16, POST_WRITE, 0}};
        struct call call = {.to = {1, 1}, .regions = regions, .count = 2};
        call_begin(&post, &call, 1000);
        for (uint64_t number = 1; number <= 3; number++) {
            struct {
                struct post_frame frame;
                uint32_t body[16];
            } bytes = {{.number = number,
                        .received = dice_scale(&dice, 3),
                        .call = call.errand.id,
                        .move = dice_scale(&dice, 3),
                        .offset = dice_scale(&dice, 20) - dice_one_in(&dice, 8),
                        .size = dice_scale(&dice, 20),
                        .port = (uint32_t)dice_between(&dice, 0, 1),
                        .region = (uint16_t)dice_scale(&dice, 3),
                        .kind = (uint8_t)dice_between(&dice, 0, POST_MOVED + 1)},
                       {0}};
            for (size_t i = 0; i < COUNT_OF(bytes.body); i++)
                bytes.body[i] = (uint32_t)dice_scale(&dice, 40);
            const size_t size = dice_one_in(&dice, 2) ? bytes.frame.size : dice_scale(&dice, 64);
            post_receive(&post, 1, &bytes, sizeof bytes.frame + size - dice_one_in(&dice, 20));
        }
        lost += post_is_lost(&post, 1);
        written += regions[1].moved > 0;
        memset(memory[2], 0, 16);
        assert_memory_equal(memory, (char[sizeof memory]){0}, sizeof memory);
        post_leave(&post);
        post_free(&post);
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
