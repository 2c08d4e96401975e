#include "unit.h"

#include "wire/proto.h"
#include "wire/validate.h"

#include <stdlib.h>
#include <string.h>

static void assert_refused(const Wire__Message *message, enum validate_sender sender,
                           const char *cause)
{
    struct error error;
    assert_false(validate_message(message, sender, &error));
    assert_non_null(strstr(error.text, cause));
}

static void each_role_says_only_its_own_messages(void **state)
{
    (void)state;
    Wire__Steer steer = WIRE__STEER__INIT;
    Wire__Recall recall = WIRE__RECALL__INIT;
    Wire__Piece receipt = WIRE__PIECE__INIT;
    struct error error;
    assert_true(validate_message(MESSAGE(STEER, steer, &steer), VALIDATE_USER, &error));
    assert_true(validate_message(MESSAGE(RECALL, recall, &recall), VALIDATE_COORDINATOR, &error));
    assert_refused(MESSAGE(STEER, steer, &steer), VALIDATE_WORKER, "a worker may not");
    assert_refused(MESSAGE(RECALL, recall, &recall), VALIDATE_USER, "not this peer's");
    assert_refused(MESSAGE(DELIVERED, delivered, &receipt), VALIDATE_USER, "not this peer's");
    assert_refused(&(Wire__Message)WIRE__MESSAGE__INIT, VALIDATE_USER, "not this peer's");
}

static void a_result_cannot_name_a_local_file_or_lie_about_its_size(void **state)
{
    (void)state;
    Wire__Output output = WIRE__OUTPUT__INIT;
    Wire__Result result = WIRE__RESULT__INIT;
    result.out = &output;
    output.path = "spool";
    assert_refused(MESSAGE(RESULT, result, &result), VALIDATE_WORKER, "malformed");
    output.path = "";
    output.size = 1;
    assert_refused(MESSAGE(RESULT, result, &result), VALIDATE_WORKER, "malformed");

    Wire__Results batch = WIRE__RESULTS__INIT;
    batch.results = (Wire__Result *[]){&result};
    batch.n_results = 1;
    assert_refused(MESSAGE(RESULTS, results, &batch), VALIDATE_WORKER, "malformed");
    Wire__Blob blob = WIRE__BLOB__INIT;
    blob.size = 1;
    output.blob = &blob;
    assert_refused(MESSAGE(RESULTS, results, &batch), VALIDATE_WORKER, "has files");
}

static void a_job_needs_its_command(void **state)
{
    (void)state;
    Wire__Submit submit = WIRE__SUBMIT__INIT;
    assert_refused(MESSAGE(SUBMIT, submit, &submit), VALIDATE_USER, "lacks its command");
}

static void a_count_of_failures_cannot_wrap(void **state)
{
    (void)state;
    Wire__Offer offer = WIRE__OFFER__INIT;
    offer.earlier_failures = UINT64_MAX;
    assert_refused(MESSAGE(OFFER, offer, &offer), VALIDATE_USER, "too many earlier failures");
}

static void what_a_node_keeps_by_the_thousand_is_small(void **state)
{
    (void)state;
    enum { BYTES = 1 << 20 };
    char *text = memset(alloc_zeroed(BYTES + 1, 1), 'x', BYTES);
    ProtobufCMessageUnknownField unknown = {999, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, BYTES,
                                            (uint8_t *)text};

    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.architecture = text;
    assert_refused(MESSAGE(HELLO, hello, &hello), VALIDATE_WORKER, "pass their limits");

    Wire__Task task = WIRE__TASK__INIT;
    task.input_data = (ProtobufCBinaryData){BYTES, (uint8_t *)text};
    Wire__Offer offer = WIRE__OFFER__INIT;
    offer.tasks = (Wire__Task *[]){&task};
    offer.n_tasks = 1;
    assert_refused(MESSAGE(OFFER, offer, &offer), VALIDATE_USER, "is no blob");

    Wire__Notice notice = WIRE__NOTICE__INIT;
    notice.base = (ProtobufCMessage){notice.base.descriptor, 1, &unknown};
    Wire__Directory post = WIRE__DIRECTORY__INIT;
    post.notices = (Wire__Notice *[]){&notice};
    post.n_notices = 1;
    assert_refused(MESSAGE(DIRECTORY, directory, &post), VALIDATE_WORKER, "a notice passes");

    Wire__Value value = WIRE__VALUE__INIT;
    value.name = "v";
    value.base = (ProtobufCMessage){value.base.descriptor, 1, &unknown};
    Wire__Poll poll = WIRE__POLL__INIT;
    poll.values = (Wire__Value *[]){&value};
    poll.n_values = 1;
    assert_refused(MESSAGE(POLL, poll, &poll), VALIDATE_WORKER, "is too long");
    poll.kind = WIRE__POLL__KIND__SEALED;
    assert_refused(MESSAGE(POLL, poll, &poll), VALIDATE_WORKER, "a value may have");

    Wire__LockRequest lock_request = WIRE__LOCK_REQUEST__INIT;
    lock_request.kind = WIRE__LOCK_REQUEST__KIND__GET;
    lock_request.name = "v";
    lock_request.base = (ProtobufCMessage){lock_request.base.descriptor, 1, &unknown};
    assert_refused(MESSAGE(LOCK_REQUEST, lock_request, &lock_request), VALIDATE_LOCAL,
                   "is too long");
    free(text);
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
        cmocka_unit_test(a_count_of_failures_cannot_wrap),
        cmocka_unit_test(what_a_node_keeps_by_the_thousand_is_small),
        cmocka_unit_test(a_message_that_would_swell_is_not_unpacked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
