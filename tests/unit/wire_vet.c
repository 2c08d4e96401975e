#include "unit.h"

#include "wire/proto.h"
#include "wire/vet.h"

#include <string.h>

static void assert_refused(const Wire__Message *message, enum vet_sender sender, const char *cause)
{
    struct error error;
    assert_false(vet_message(message, sender, &error));
    assert_non_null(strstr(error.text, cause));
}

static void each_role_says_only_its_own_messages(void **state)
{
    (void)state;
    Wire__Steer steer = WIRE__STEER__INIT;
    Wire__Recall recall = WIRE__RECALL__INIT;
    Wire__Piece receipt = WIRE__PIECE__INIT;
    struct error error;
    assert_true(vet_message(MESSAGE(STEER, steer, &steer), VET_USER, &error));
    assert_true(vet_message(MESSAGE(RECALL, recall, &recall), VET_COORDINATOR, &error));
    assert_refused(MESSAGE(STEER, steer, &steer), VET_WORKER, "a worker may not");
    assert_refused(MESSAGE(RECALL, recall, &recall), VET_USER, "not this peer's");
    assert_refused(MESSAGE(DELIVERED, delivered, &receipt), VET_USER, "not this peer's");
    assert_refused(&(Wire__Message)WIRE__MESSAGE__INIT, VET_USER, "not this peer's");
}

static void a_result_cannot_name_a_local_file_or_lie_about_its_size(void **state)
{
    (void)state;
    Wire__Output output = WIRE__OUTPUT__INIT;
    Wire__Result result = WIRE__RESULT__INIT;
    result.out = &output;
    output.path = "spool";
    assert_refused(MESSAGE(RESULT, result, &result), VET_WORKER, "malformed");
    output.path = "";
    output.size = 1;
    assert_refused(MESSAGE(RESULT, result, &result), VET_WORKER, "malformed");

    Wire__Results batch = WIRE__RESULTS__INIT;
    batch.results = (Wire__Result *[]){&result};
    batch.n_results = 1;
    assert_refused(MESSAGE(RESULTS, results, &batch), VET_WORKER, "malformed");
    Wire__Blob blob = WIRE__BLOB__INIT;
    blob.size = 1;
    output.blob = &blob;
    assert_refused(MESSAGE(RESULTS, results, &batch), VET_WORKER, "has files");
}

static void a_job_needs_its_command(void **state)
{
    (void)state;
    Wire__Submit submit = WIRE__SUBMIT__INIT;
    assert_refused(MESSAGE(SUBMIT, submit, &submit), VET_USER, "lacks its command");
}

static void a_message_that_would_swell_is_not_unpacked(void **state)
{
    (void)state;
    static const char empty_task[] = {0x12, 0x00};
    struct buffer bytes = {0};
    buffer_add(&bytes, empty_task, sizeof empty_task);
    Wire__Offer *offer = proto_unpack(&wire__offer__descriptor, bytes.data, bytes.size);
    assert_int_equal(offer->n_tasks, 1);
    proto_free(offer);
    for (size_t i = 0; i < PROTO_MAX_GROWTH_BYTES / sizeof(Wire__Task); i++)
        buffer_add(&bytes, empty_task, sizeof empty_task);
    assert_null(proto_unpack(&wire__offer__descriptor, bytes.data, bytes.size));
    buffer_free(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_role_says_only_its_own_messages),
        cmocka_unit_test(a_result_cannot_name_a_local_file_or_lie_about_its_size),
        cmocka_unit_test(a_job_needs_its_command),
        cmocka_unit_test(a_message_that_would_swell_is_not_unpacked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
