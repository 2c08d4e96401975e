/* Finds where one record of --pipe ends and the next starts, between --recend and --recstart,
 * for blocks.h. */
#pragma once

#include "input/sources/pattern.h"
#include "input/sources/stream.h"

/* The most that is held in search of a boundary. */
enum { BOUNDARY_MAX_RECORD_BYTES = 1 << 30 };

struct boundary {
    struct pattern *end;
    struct pattern *start;
    struct pattern *both; /* with its mark between the two */
};

/* recend and recstart are as typed, or NULL. With neither, records are lines. */
bool boundary_open(struct boundary *boundary, const char *recend, const char *recstart, bool regexp,
                   struct error *error);
/* Reads until the stream holds count records, or ends; *size is their length. */
bool boundary_await(const struct boundary *boundary, struct stream *stream, uint64_t count,
                    size_t *size, struct error *error);
/* The same for a stream that may start inside a record, or right at a boundary. */
bool boundary_await_first(const struct boundary *boundary, struct stream *stream, size_t *size,
                          struct error *error);
/* The last boundary that has a multiple of group records before it; 0 when there is none. */
bool boundary_find_last(const struct boundary *boundary, const char *text, size_t size,
                        uint64_t group, size_t *cut, struct error *error);
/* Replaces bare with the records, less their separators. */
bool boundary_strip(const struct boundary *boundary, const char *text, size_t size,
                    struct buffer *bare, struct error *error);
/* Fails when the stream holds more than the limit. */
bool boundary_check_held(const struct stream *stream, size_t held_bytes, struct error *error);
void boundary_close(struct boundary *boundary);
