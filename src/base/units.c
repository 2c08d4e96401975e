#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

static const char digits[] = "0123456789";

/* strtod() would also take signs, exponents, hexadecimal and "nan". */
bool units_take_number(const char **text, double *number)
{
    const char *rest = *text;
    size_t digit_count = 0;
    double value = 0;
    for (; isdigit((unsigned char)*rest); rest++, digit_count++)
        value = value * 10 + (*rest - '0');
    if (*rest == '.') {
        double weight = 1;
        for (rest++; isdigit((unsigned char)*rest); rest++, digit_count++) {
            weight /= 10;
            value += weight * (*rest - '0');
        }
    }
    if (digit_count == 0)
        return false;
    *text = rest;
    *number = value;
    return true;
}

static bool round_up_from_zero(const char *text, double value, uint64_t *whole, struct error *error)
{
    if (value >= (double)UNITS_MAX)
        return fail(error, "'%s' is too large", text);
    *whole = value > 0 && value < 1 ? 1 : (uint64_t)llround(value);
    return true;
}

bool units_count(const char *text, uint64_t max, uint64_t *count, struct error *error)
{
    const char *rest = text;
    double value = 0;
    if (text[strspn(text, digits)] != '\0' || !units_take_number(&rest, &value))
        return fail(error, "'%s' is not a whole number of 0 or more", text);
    if (value > (double)max)
        return fail(error, "'%s' is over the limit of %" PRIu64, text, max);
    return round_up_from_zero(text, value, count, error);
}

/* A number with no unit is in seconds. */
static double take_unit_ms(const char **text)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        const size_t size = strlen(units[i].name);
        if (strncasecmp(*text, units[i].name, size) == 0) {
            *text += size;
            return units[i].ms;
        }
    }
    return 1e3;
}

bool units_duration_ms(const char *text, uint64_t *duration_ms, struct error *error)
{
    const char *rest = text;
    double total_ms = 0;
    do {
        double number = 0;
        if (!units_take_number(&rest, &number) || *rest == '.')
            return fail(error, "'%s' is not a duration such as 90, 0.5, 5m or 1h30m", text);
        total_ms += number * take_unit_ms(&rest);
    } while (*rest != '\0');
    return round_up_from_zero(text, total_ms, duration_ms, error);
}

static double take_unit_bytes(const char **text, enum units_lower_case lower_case)
{
    static const char prefixes[] = "kmgtp";
    const unsigned char letter = (unsigned char)**text;
    const char *prefix = letter ? strchr(prefixes, tolower(letter)) : NULL;
    if (!prefix)
        return 1;
    const bool marked_binary = tolower((unsigned char)(*text)[1]) == 'i';
    *text += marked_binary ? 2 : 1;
    const double base = marked_binary || isupper(letter) ? UNITS_BINARY : lower_case;
    return pow(base, (double)(prefix - prefixes + 1));
}

bool units_duration_with_unit_ms(const char *text, uint64_t *duration_ms, struct error *error)
{
    return units_duration_ms(text, duration_ms, error) &&
           (!*duration_ms || text[strspn(text, "0123456789.")] ||
            fail(error, "%s needs a unit, such as h or d", text));
}

bool units_size(const char *text, enum units_lower_case lower_case, uint64_t *bytes,
                struct error *error)
{
    const char *rest = text;
    double number = 0;
    if (units_take_number(&rest, &number)) {
        number *= take_unit_bytes(&rest, lower_case);
        if (*rest == '\0' || strcasecmp(rest, "b") == 0)
            return round_up_from_zero(text, number, bytes, error);
    }
    return fail(error, "'%s' is not a size such as 100, 512k or 2G", text);
}
