/* Parses numbers, durations and sizes as people type them in options and files. A sign, an
 * exponent or a blank is an error. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Up to here a double holds every whole number: 8 PiB, or 285,000 years in milliseconds. */
#define UNITS_MAX (UINT64_C(1) << 53)

/* What k, m, g, t and p stand for. Capitals, Ki and its kin are always powers of 1024. */
enum units_lower_case { UNITS_BINARY = 1024, UNITS_DECIMAL = 1000 };

/* Takes a number such as 2, 0.5 or .5 off the front of *text; false when there is none. */
bool units_take_number(const char **text, double *number);
bool units_count(const char *text, uint64_t max, uint64_t *count, struct error *error);
/* 90, 0.5, 250ms, 90s, 5m, 1h30m, 2d. Only zero comes out as 0. */
bool units_duration_ms(const char *text, uint64_t *duration_ms, struct error *error);
/* The same, but a bare number other than 0 is an error: whoever types 30 for an age means days. */
bool units_duration_with_unit_ms(const char *text, uint64_t *duration_ms, struct error *error);
/* 100, 512k, 1.5G, 2GiB. */
bool units_size(const char *text, enum units_lower_case lower_case, uint64_t *bytes,
                struct error *error);
