#include "unit.h"

#include "wire/message.h"
#include "wire/proto.h"

static void a_copy_packs_alike_and_outlives_its_original(void **state)
{
    (void)state;
    Wire__Job spec = WIRE__JOB__INIT;
    spec.command = (char *[]){"echo", "", "{}"};
    spec.n_command = 3;
    spec.directory = "/work";
    spec.max_load = 1.5;
    Wire__Task task = WIRE__TASK__INIT;
    task.args = (ProtobufCBinaryData){3, (uint8_t *)"ra"};
    task.failed_on = (uint64_t[]){7, UINT64_MAX};
    task.n_failed_on = 2;
    Wire__Loan loan = WIRE__LOAN__INIT;
    loan.spec = &spec;
    loan.tasks = (Wire__Task *[]){&task, &task};
    loan.n_tasks = 2;
    struct buffer bytes = {0}, again = {0};
    proto_pack(MESSAGE(LOAN, loan, &loan), &bytes);
    static const char field_2000_of_a_newer_peer[] = "\x82\x7d\x01x";
    buffer_add_text(&bytes, field_2000_of_a_newer_peer);

    Wire__Message *original = proto_unpack(&wire__message__descriptor, bytes.data, bytes.size);
    Wire__Message *copy = proto_copy(original);
    original->loan->spec->command[0][0] = original->loan->spec->directory[0] = '?';
    original->loan->tasks[1]->args.data[0] = original->base.unknown_fields[0].data[1] = '?';
    original->loan->tasks[1]->failed_on[1] = 0;
    proto_free(original);
    proto_pack(copy, &again);
    assert_int_equal(again.size, bytes.size);
    assert_memory_equal(again.data, bytes.data, bytes.size);
    proto_free(copy);
    buffer_free(&bytes);
    buffer_free(&again);
}

/* Results, each the only copy of the one before. */
static void *unpack_nested(size_t depth)
{
    enum { LEVEL_BYTES = 6 };
    struct buffer bytes = {0};
    while (depth--) {
        const size_t size = depth * LEVEL_BYTES;
        const uint8_t level[LEVEL_BYTES] = {0xaa,
                                            0x01,
                                            (uint8_t)(size | 128),
                                            (uint8_t)(size >> 7 | 128),
                                            (uint8_t)(size >> 14 | 128),
                                            (uint8_t)(size >> 21)};
        buffer_add(&bytes, level, sizeof level);
    }
    void *message = proto_unpack(&wire__result__descriptor, bytes.data, bytes.size);
    buffer_free(&bytes);
    return message;
}

static void a_message_that_nests_without_end_is_not_unpacked(void **state)
{
    (void)state;
    Wire__Result *shallow = unpack_nested(10);
    assert_int_equal(shallow->copies[0]->n_copies, 1);
    proto_free(shallow);
    assert_null(unpack_nested(200000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_packs_alike_and_outlives_its_original),
        cmocka_unit_test(a_message_that_nests_without_end_is_not_unpacked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
