#include "unit.h"

#include "base/buffer.h"
#include "protocol/job_sender.h"
#include "wire/validate.h"

#include <inttypes.h>
#include <stdlib.h>

struct bench {
    struct job_sender job_sender;
    struct buffer story;
};

static void record(void *context, const Wire__Message *message)
{
    struct buffer *story = context;
    struct error error;
    assert_true(validate_message(message, VALIDATE_USER, &error));
    if (message->body_case == WIRE__MESSAGE__BODY_SUBMIT) {
        buffer_add_text(story, "submit; ");
    } else if (message->body_case == WIRE__MESSAGE__BODY_STEER) {
        buffer_format(story, "%s; ",
                      protobuf_c_enum_descriptor_get_value(&wire__steer__action__descriptor,
                                                           (int)message->steer->action)
                          ->name);
    } else {
        const Wire__Offer *offer = message->offer;
        buffer_format(story, "job %" PRIu64 ":", offer->job);
        for (size_t i = 0; i < offer->n_tasks; i++)
            buffer_format(story, " %" PRIu64 "%s", offer->tasks[i]->id,
                          offer->tasks[i]->trouble[0] ? " cut" : "");
        buffer_add_text(story, offer->seal ? " seal; " : "; ");
    }
}

static void expect(struct bench *bench, const char *story)
{
    assert_string_equal(buffer_text(&bench->story), story);
    buffer_clear(&bench->story);
}

static void begin(struct bench *bench)
{
    *bench = (struct bench){.job_sender = {.context = &bench->story, .send = record}};
    Wire__Syntax syntax = WIRE__SYNTAX__INIT;
    Wire__Job spec = WIRE__JOB__INIT;
    spec.syntax = &syntax;
    Wire__Submit submit = WIRE__SUBMIT__INIT;
    submit.spec = &spec;
    job_sender_post(&bench->job_sender, MESSAGE(SUBMIT, submit, &submit));
    expect(bench, "submit; ");
}

static void end(struct bench *bench)
{
    job_sender_free(&bench->job_sender);
    buffer_free(&bench->story);
}

/* Two tasks, each with arguments of that size. */
static void offer_pair(struct bench *bench, uint64_t first, size_t bytes, bool seal)
{
    Wire__Task tasks[] = {WIRE__TASK__INIT, WIRE__TASK__INIT};
    uint8_t *args = alloc_zeroed(bytes, 1);
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        tasks[i].id = first + i;
        tasks[i].args = (ProtobufCBinaryData){bytes, args};
    }
    Wire__Offer offer = WIRE__OFFER__INIT;
    offer.tasks = (Wire__Task *[]){&tasks[0], &tasks[1]};
    offer.n_tasks = COUNT_OF(tasks);
    offer.seal = seal;
    job_sender_post(&bench->job_sender, MESSAGE(OFFER, offer, &offer));
    free(args);
}

static void store(struct bench *bench, uint64_t last_task, bool sealed)
{
    Wire__Stored stored = WIRE__STORED__INIT;
    stored.job = 7;
    stored.last_task = last_task;
    stored.sealed = sealed;
    struct error error;
    assert_true(job_sender_receive(&bench->job_sender, MESSAGE(STORED, stored, &stored), &error));
}

static void steer(struct bench *bench, Wire__Steer__Action action)
{
    Wire__Steer order = WIRE__STEER__INIT;
    order.action = action;
    job_sender_post(&bench->job_sender, MESSAGE(STEER, steer, &order));
}

static void answer_steer(struct bench *bench)
{
    Wire__Steered steered = WIRE__STEERED__INIT;
    struct error error;
    assert_true(
        job_sender_receive(&bench->job_sender, MESSAGE(STEERED, steered, &steered), &error));
}

static void repeats_only_what_is_not_stored(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench);
    offer_pair(&bench, 1, 1, false);
    job_sender_relink(&bench.job_sender);
    expect(&bench, "submit; ");
    store(&bench, 0, false);
    offer_pair(&bench, 3, 1, true);
    expect(&bench, "job 7: 1 2; job 7: 3 4 seal; ");
    store(&bench, 2, false);
    job_sender_relink(&bench.job_sender);
    expect(&bench, "REJOIN; ");
    answer_steer(&bench);
    expect(&bench, "job 7: 3 4 seal; ");
    store(&bench, 4, true);
    job_sender_relink(&bench.job_sender);
    expect(&bench, "");
    end(&bench);
}

static void a_faulty_list_is_drained_after_its_tasks_and_never_sealed(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench);
    store(&bench, 0, false);
    offer_pair(&bench, 1, 1, false);
    steer(&bench, WIRE__STEER__ACTION__DRAIN);
    expect(&bench, "job 7: 1 2; ");
    store(&bench, 2, false);
    expect(&bench, "DRAIN; ");
    job_sender_relink(&bench.job_sender);
    answer_steer(&bench);
    expect(&bench, "REJOIN; DRAIN; ");
    end(&bench);
}

static void bounds_its_frames_and_its_window(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench);
    store(&bench, 0, false);
    offer_pair(&bench, 1, VALIDATE_MAX_TASK_BYTES, false);
    expect(&bench, "job 7: 1 cut 2 cut; ");
    offer_pair(&bench, 3, 6 << 20, false);
    offer_pair(&bench, 5, 6 << 20, true);
    expect(&bench, "job 7: 3; job 7: 4; job 7: 5; ");
    store(&bench, 3, false);
    expect(&bench, "job 7: 6 seal; ");
    end(&bench);
}

static void a_cancel_waits_for_the_number_and_outlasts_a_link(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench);
    steer(&bench, WIRE__STEER__ACTION__CANCEL);
    steer(&bench, WIRE__STEER__ACTION__STOP_SOON);
    expect(&bench, "");
    store(&bench, 0, false);
    job_sender_relink(&bench.job_sender);
    expect(&bench, "CANCEL; REJOIN; CANCEL; ");
    answer_steer(&bench);
    answer_steer(&bench);
    job_sender_relink(&bench.job_sender);
    expect(&bench, "REJOIN; ");
    end(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeats_only_what_is_not_stored),
        cmocka_unit_test(a_faulty_list_is_drained_after_its_tasks_and_never_sealed),
        cmocka_unit_test(bounds_its_frames_and_its_window),
        cmocka_unit_test(a_cancel_waits_for_the_number_and_outlasts_a_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
