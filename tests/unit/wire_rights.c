#include "unit.h"

#include "base/alloc.h"
#include "wire/proto.h"
#include "wire/rights.h"
#include "wire/validate.h"

#include <string.h>

/* Every request against every role, written out again so that a change of rights takes two edits.
 * The letters are those who may: a worker, a user, the job's owner and an admin. */
struct row {
    const char *name;
    const char *who;
};

static const struct row requests[] = {
    {"NODES", "wuoa"},
    {"LOGINS", "uoa"},
    {"JOBS", "uoa"},
    {"JOB", "uoa"},
    {"OVERVIEW", "uoa"},
    {"SWEEP", "uoa"},
    {"WATCH", "oa"},
    {"OUTPUT", "oa"},
    {"FAILURE_GROUPS", "oa"},
    {"ATTEMPTS", "oa"},
    {"TASKS", "oa"},
    {"PROGRESS", "oa"},
    {"LIVE", "oa"},
    {"INVITE", "a"},
    {"REVOKE", "a"},
    {"BACKUP", "a"},
    {"TOTALS", "uoa"},
    {"USAGE", "uoa"},
    {0},
};

static const struct row orders[] = {
    {"CANCEL", "oa"},
    {"CANCEL_TASKS", "oa"},
    {"STOP_SOON", "oa"},
    {"DRAIN", "oa"},
    {"PAUSE", "oa"},
    {"RESUME", "oa"},
    {"RETRY", "oa"},
    {"REMOVE", "oa"},
    {"SET", "oa"},
    {"CLOSE", "oa"},
    {"SIGNAL", "oa"},
    {"REOPEN", "oa"},
    {"REOPEN_FAILED", "oa"},
    {"REJOIN", "oa"},
    {"PRINTED", "oa"},
    {"DRAIN_NODE", "a"},
    {"UNDRAIN_NODE", "a"},
    {"DISMISS_NODE", "a"},
    {"CLOSE_ROLL", ""},
    {"CLIENT_GONE", ""},
    {"WITHDRAW", "oa"},
    {"INQUIRE", "oa"},
    {0},
};

static const char *who_may(const Wire__Message *message)
{
    static const char *const letters[] = {
        [RIGHT_UNKNOWN] = "no rule", [RIGHT_MEMBER] = "wuoa", [RIGHT_USER] = "uoa",
        [RIGHT_OWNER] = "oa",        [RIGHT_ADMIN] = "a",     [RIGHT_DRIVER] = ""};
    return letters[rights_rule(message).right];
}

static void check_row(const struct row *rows, const char *name, const Wire__Message *message)
{
    while (rows->name && strcmp(rows->name, name) != 0)
        rows++;
    if (!rows->name)
        print_error("%s has no row in this test\n", name);
    assert_string_equal(rows->name ? rows->who : "no row", who_may(message));
}

static void every_request_has_its_rule(void **state)
{
    (void)state;
    Wire__Request request = WIRE__REQUEST__INIT;
    const ProtobufCEnumDescriptor *kinds = &wire__request__kind__descriptor;
    for (unsigned i = 0; i < kinds->n_values; i++) {
        request.kind = (Wire__Request__Kind)kinds->values[i].value;
        check_row(requests, kinds->values[i].name, MESSAGE(REQUEST, request, &request));
    }
    request.kind = (Wire__Request__Kind)50;
    assert_string_equal(who_may(MESSAGE(REQUEST, request, &request)), "no rule");
}

static void every_order_has_its_rule(void **state)
{
    (void)state;
    Wire__Steer steer = WIRE__STEER__INIT;
    const ProtobufCEnumDescriptor *actions = &wire__steer__action__descriptor;
    for (unsigned i = 0; i < actions->n_values; i++) {
        steer.action = (Wire__Steer__Action)actions->values[i].value;
        check_row(orders, actions->values[i].name, MESSAGE(STEER, steer, &steer));
    }
    steer.action = (Wire__Steer__Action)-1;
    assert_string_equal(who_may(MESSAGE(STEER, steer, &steer)), "no rule");
}

static void every_message_of_a_client_has_its_rule(void **state)
{
    (void)state;
    /* An empty request is for the nodes, an empty order cancels, and an empty broadcast probes. */
    static const struct row messages[] = {{"submit", "uoa"},        {"offer", "oa"},
                                          {"steer", "oa"},          {"request", "wuoa"},
                                          {"broadcast", "uoa"},     {"hello", "wuoa"},
                                          {"goodbye", "wuoa"},      {"transfer", "wuoa"},
                                          {"lock_request", "wuoa"}, {0}};
    const ProtobufCMessageDescriptor *descriptor = &wire__message__descriptor;
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF))
            continue;
        Wire__Message message = WIRE__MESSAGE__INIT;
        message.body_case = (Wire__Message__BodyCase)field->id;
        message.submit = proto_new(field->descriptor);
        struct error error;
        if (validate_message(&message, VALIDATE_USER, &error) ||
            !strstr(error.text, "not this peer's"))
            check_row(messages, field->name, &message);
        proto_free(message.submit);
    }
    Wire__Broadcast each = WIRE__BROADCAST__INIT;
    each.command = "id";
    assert_string_equal(who_may(MESSAGE(BROADCAST, broadcast, &each)), "a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_request_has_its_rule),
        cmocka_unit_test(every_order_has_its_rule),
        cmocka_unit_test(every_message_of_a_client_has_its_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
