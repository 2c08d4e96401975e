#include "unit.h"

#include "wire/guardian.pb-c.h"
#include "wire/message.h"
#include "wire/proto.h"
#include "wire/write.pb-c.h"

#include <stdlib.h>
#include <string.h>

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

/* NOLINTBEGIN(misc-no-recursion): bounded by the depth. */
static void *draw_message(struct arena *arena, const ProtobufCMessageDescriptor *kind, int depth);

/* The sizes lie around those at which a length takes another byte. */
static void draw_value(struct arena *arena, const ProtobufCFieldDescriptor *field, void *value,
                       int depth)
{
    static const size_t sizes[] = {0, 1, 120, 127, 128, 16380, 16384};
    const size_t size = sizes[(size_t)random() % COUNT_OF(sizes)];
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        *(void **)value = draw_message(arena, field->descriptor, depth - 1);
    } else if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES) {
        char *text = memset(arena_allocate(arena, size + 1), 'x', size);
        text[size] = '\0';
        if (field->type == PROTOBUF_C_TYPE_STRING)
            *(char **)value = text;
        else
            *(ProtobufCBinaryData *)value = (ProtobufCBinaryData){size, (uint8_t *)text};
    } else {
        const uint64_t magnitude = ((uint64_t)random() << 33 | (uint64_t)random()) >> random() % 64;
        const uint64_t bits = !size ? 0 : random() % 2 ? magnitude : -magnitude;
        memcpy(value, &bits, proto_value_size(field->type));
    }
}

static void *draw_message(struct arena *arena, const ProtobufCMessageDescriptor *kind, int depth)
{
    char *message = arena_allocate(arena, kind->sizeof_message);
    protobuf_c_message_init(kind, message);
    for (size_t i = 0; depth > 0 && i < 1 + kind->n_fields / 2 && kind->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &kind->fields[(size_t)random() % kind->n_fields];
        void *value = message + field->offset, *quantifier = message + field->quantifier_offset;
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
            *(uint32_t *)quantifier = field->id;
        if (field->label != PROTOBUF_C_LABEL_REPEATED) {
            draw_value(arena, field, value, depth);
            continue;
        }
        const size_t size = proto_value_size(field->type);
        const size_t count = *(size_t *)quantifier =
            (size_t)random() % (field->type < PROTOBUF_C_TYPE_STRING ? 40 : 3);
        char *list = *(char **)value = arena_allocate(arena, count * size + 1);
        for (size_t k = 0; k < count; k++)
            draw_value(arena, field, list + k * size, depth);
    }
    return message;
}
/* NOLINTEND(misc-no-recursion) */

static void packing_gives_the_same_bytes_as_the_library(void **state)
{
    (void)state;
    const ProtobufCMessageDescriptor *const kinds[] = {
        &wire__message__descriptor, &wire__write__descriptor, &wire__order__descriptor,
        &wire__job__descriptor};
    struct arena arena = {0};
    struct buffer ours = {0}, theirs = {0};
    for (size_t i = 0; i < 4000; i++, arena_clear(&arena)) {
        const ProtobufCMessage *message = draw_message(&arena, kinds[i % COUNT_OF(kinds)], 4);
        buffer_free(&ours);
        proto_pack(message, &ours);
        const size_t size = protobuf_c_message_get_packed_size(message);
        protobuf_c_message_pack(message, (uint8_t *)buffer_reserve(&theirs, size));
        assert_int_equal(ours.size, size);
        assert_memory_equal(ours.data, theirs.data, size);
    }
    arena_free(&arena);
    buffer_free(&ours);
    buffer_free(&theirs);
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
        cmocka_unit_test(packing_gives_the_same_bytes_as_the_library),
        cmocka_unit_test(a_message_that_nests_without_end_is_not_unpacked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
