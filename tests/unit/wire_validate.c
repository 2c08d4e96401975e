#include "unit.h"

#include "wire/proto.h"
#include "wire/result.h"
#include "wire/spans.h"
#include "wire/validate.h"

#include <math.h>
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

static void a_list_of_tasks_is_in_order_and_apart(void **state)
{
    (void)state;
    Wire__Span first = WIRE__SPAN__INIT, second = WIRE__SPAN__INIT;
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.action = WIRE__STEER__ACTION__CANCEL_TASKS;
    steer.spans = (Wire__Span *[]){&first, &second};
    steer.n_spans = 2;
    static const uint64_t wrong[][4] = {
        {0, 1, 5, 6}, {2, 1, 5, 6}, {1, 4, 5, 6}, {5, 6, 1, 2}, {1, 2, 5, SPANS_LAST + 1}};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        first.first = wrong[i][0];
        first.last = wrong[i][1];
        second.first = wrong[i][2];
        second.last = wrong[i][3];
        assert_refused(MESSAGE(STEER, steer, &steer), VALIDATE_USER, "a list of tasks");
    }
    second.last = SPANS_LAST;
    struct error error;
    assert_true(validate_message(MESSAGE(STEER, steer, &steer), VALIDATE_USER, &error));
    steer.stage_index = VALIDATE_MAX_STAGES;
    assert_refused(MESSAGE(STEER, steer, &steer), VALIDATE_USER, "a list of tasks");
}

static void new_values_are_in_range_on_both_of_their_ways(void **state)
{
    (void)state;
    Wire__Overrides overrides = WIRE__OVERRIDES__INIT;
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.action = WIRE__STEER__ACTION__SET;
    assert_refused(MESSAGE(STEER, steer, &steer), VALIDATE_USER, "new values");
    steer.overrides = &overrides;
    overrides.timeout_percent = 200;
    struct error error;
    assert_true(validate_message(MESSAGE(STEER, steer, &steer), VALIDATE_USER, &error));
    assert_true(
        validate_message(MESSAGE(OVERRIDES, overrides, &overrides), VALIDATE_COORDINATOR, &error));
    assert_refused(MESSAGE(OVERRIDES, overrides, &overrides), VALIDATE_USER, "not this peer's");
    overrides.timeout_percent = NAN;
    assert_refused(MESSAGE(STEER, steer, &steer), VALIDATE_USER, "new values");
    overrides.timeout_percent = 0;
    overrides.timeout_ms = UINT64_MAX;
    assert_refused(MESSAGE(STEER, steer, &steer), VALIDATE_USER, "new values");
    assert_refused(MESSAGE(OVERRIDES, overrides, &overrides), VALIDATE_COORDINATOR, "new values");
}

static void a_worker_reports_starts_and_short_ends_of_output(void **state)
{
    (void)state;
    Wire__Started started = WIRE__STARTED__INIT;
    struct error error;
    assert_true(validate_message(MESSAGE(STARTED, started, &started), VALIDATE_WORKER, &error));
    assert_false(
        validate_message(MESSAGE(STARTED, started, &started), VALIDATE_COORDINATOR, &error));
    uint8_t bytes[RESULT_END_BYTES + 1] = {0};
    Wire__Result result = WIRE__RESULT__INIT;
    result.err_end = (ProtobufCBinaryData){RESULT_END_BYTES, bytes};
    assert_true(validate_message(MESSAGE(RESULT, result, &result), VALIDATE_WORKER, &error));
    result.err_end.len++;
    assert_refused(MESSAGE(RESULT, result, &result), VALIDATE_WORKER, "too long");
}

static void only_a_worker_answers_a_peek_and_only_an_answer_has_output(void **state)
{
    (void)state;
    Wire__Excerpt excerpt = WIRE__EXCERPT__INIT;
    Wire__Peek peek = WIRE__PEEK__INIT;
    peek.excerpts = (Wire__Excerpt *[]){&excerpt};
    peek.n_excerpts = 1;
    struct error error;
    assert_true(validate_message(MESSAGE(PEEK, peek, &peek), VALIDATE_COORDINATOR, &error));
    assert_refused(MESSAGE(PEEK, peek, &peek), VALIDATE_WORKER, "live output");
    excerpt.out = (ProtobufCBinaryData){1, (uint8_t[]){'x'}};
    assert_refused(MESSAGE(PEEK, peek, &peek), VALIDATE_COORDINATOR, "live output");
    peek.is_answer = true;
    assert_true(validate_message(MESSAGE(PEEK, peek, &peek), VALIDATE_WORKER, &error));
    peek.max_bytes = VALIDATE_MAX_PEEK_BYTES + 1;
    assert_refused(MESSAGE(PEEK, peek, &peek), VALIDATE_WORKER, "live output");
    peek.max_bytes = 0;
    excerpt.task = &(Wire__Task)WIRE__TASK__INIT;
    assert_refused(MESSAGE(PEEK, peek, &peek), VALIDATE_WORKER, "live output");
}

static void piped_input_goes_only_to_a_worker(void **state)
{
    (void)state;
    Wire__Piped piped = WIRE__PIPED__INIT;
    assert_refused(MESSAGE(PIPED, piped, &piped), VALIDATE_WORKER, "task's input");
    piped.seq = piped.attempt = 1;
    struct error error;
    assert_true(validate_message(MESSAGE(PIPED, piped, &piped), VALIDATE_WORKER, &error));
    piped.data = (ProtobufCBinaryData){1, (uint8_t[]){'x'}};
    assert_true(validate_message(MESSAGE(PIPED, piped, &piped), VALIDATE_COORDINATOR, &error));
    assert_refused(MESSAGE(PIPED, piped, &piped), VALIDATE_WORKER, "task's input");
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
        cmocka_unit_test(a_list_of_tasks_is_in_order_and_apart),
        cmocka_unit_test(new_values_are_in_range_on_both_of_their_ways),
        cmocka_unit_test(a_worker_reports_starts_and_short_ends_of_output),
        cmocka_unit_test(only_a_worker_answers_a_peek_and_only_an_answer_has_output),
        cmocka_unit_test(piped_input_goes_only_to_a_worker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
