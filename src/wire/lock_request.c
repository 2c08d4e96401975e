#include "wire/lock_request.h"

#include <string.h>

#define SIGN_BIT (UINT64_C(1) << 63)

/* What a node keeps is measured whole, since a copy includes the fields that it does not know. */
enum {
    MAX_PACKED_VALUE_BYTES = LOCK_REQUEST_MAX_NAME_BYTES + LOCK_REQUEST_MAX_VALUE_BYTES + 256,
    MAX_PACKED_BYTES = 64 << 10, /* of a lock request or its polls; a vote may list 10,000 seats */
};

bool lock_request_check_name(const char *name, struct error *error)
{
    return (*name && strlen(name) <= LOCK_REQUEST_MAX_NAME_BYTES) ||
           fail(error, "the name of a lock or a value must have 1 to %d bytes",
                LOCK_REQUEST_MAX_NAME_BYTES);
}

static bool validate_value(const Wire__Value *value, struct error *error)
{
    if (!lock_request_check_name(value->name, error))
        return false;
    if (value->data.len > LOCK_REQUEST_MAX_VALUE_BYTES ||
        wire__value__get_packed_size(value) > MAX_PACKED_VALUE_BYTES)
        return fail(error, "a value may have at most %d bytes", LOCK_REQUEST_MAX_VALUE_BYTES);
    return (uint32_t)value->kind <= WIRE__VALUE__KIND__RISING ||
           fail(error, "a value is of an unknown kind");
}

bool lock_request_validate(const Wire__LockRequest *lock_request, struct error *error)
{
    if (lock_request->kind == WIRE__LOCK_REQUEST__KIND__DROP)
        return true;
    if (lock_request->kind == WIRE__LOCK_REQUEST__KIND__LOCK &&
        (!lock_request->seats || lock_request->seats > LOCK_REQUEST_MAX_SEATS))
        return fail(error, "a lock must have 1 to %d seats", LOCK_REQUEST_MAX_SEATS);
    if (lock_request->kind == WIRE__LOCK_REQUEST__KIND__PUT &&
        (!lock_request->value || strcmp(lock_request->value->name, lock_request->name) != 0))
        return fail(error, "a write lacks its value");
    return lock_request_check_name(lock_request->name, error) &&
           (!lock_request->value || validate_value(lock_request->value, error)) &&
           (wire__lock_request__get_packed_size(lock_request) <= MAX_PACKED_BYTES ||
            fail(error, "a lock request is too long"));
}

bool lock_request_validate_poll(const Wire__Poll *poll, struct error *error)
{
    const Wire__Roster *roster = poll->roster;
    if (roster && (!roster->n_voters || roster->n_voters > LOCK_REQUEST_MAX_VOTERS ||
                   roster->n_names != roster->n_voters))
        return fail(error, "a roster of voters is malformed");
    if (poll->kind <= WIRE__POLL__KIND__SETTLE &&
        wire__poll__get_packed_size(poll) > MAX_PACKED_BYTES)
        return fail(error, "a poll about one lock or value is too long");
    for (size_t i = 0; i < poll->n_values; i++)
        if (!validate_value(poll->values[i], error))
            return false;
    return !poll->name[0] || lock_request_check_name(poll->name, error);
}

static int compare(uint64_t one, uint64_t other)
{
    return (one > other) - (one < other);
}

int lock_request_compare_values(const Wire__Value *one, const Wire__Value *other)
{
    if (!one || !other)
        return compare(one != NULL, other != NULL);
    if (one->kind != other->kind)
        return compare(one->kind, other->kind);
    return one->version != other->version ? compare(one->version, other->version)
                                          : compare(one->writer, other->writer);
}

/* The bits of a double rise with it if it is positive, and fall if it is negative. */
uint64_t lock_request_version_of(Wire__Value__Kind kind, double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    bits = bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
    return kind == WIRE__VALUE__KIND__FALLING ? ~bits : bits;
}

double lock_request_number_of(const Wire__Value *value)
{
    uint64_t bits = value->kind == WIRE__VALUE__KIND__FALLING ? ~value->version : value->version;
    bits = bits & SIGN_BIT ? bits & ~SIGN_BIT : ~bits;
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}
