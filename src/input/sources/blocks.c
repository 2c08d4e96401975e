#include "input/sources/blocks.h"

#include "input/sources/boundary.h"
#include "input/sources/groups.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_BLOCK_BYTES = 1 << 20, DEFAULT_BLOCKS_PER_SLOT = 10, MAX_STREAM_BLOCK_GIB = 4 };

struct blocks {
    const struct blocks_options *options;
    const struct feed_hooks *hooks;
    struct boundary records;
    struct boundary lines;
    struct groups groups;
    struct pattern *header_pattern; /* NULL when the header is a number of lines */
    uint64_t header_lines;
    uint64_t block_bytes;
    size_t opened_count;
    bool is_open;
    struct stream stream;
    struct buffer head;
    struct buffer bare; /* the body after --rrs */
    uint64_t offset;    /* with --pipepart, where the next block starts */
    uint64_t file_bytes;
    uint64_t modified_ns;
};

static bool parse_header(struct blocks *blocks, struct error *error)
{
    const char *header = blocks->options->header;
    if (!header)
        return true;
    if (strcmp(header, ":") == 0) {
        blocks->header_lines = 1;
    } else if (header[strspn(header, "0123456789")] == '\0') {
        blocks->header_lines = strtoull(header, NULL, 10);
    } else {
        blocks->header_pattern = pattern_compile(header, "--header", error);
        return blocks->header_pattern != NULL;
    }
    return true;
}

static bool measure_file(const char *path, uint64_t *size, uint64_t *modified_ns,
                         struct error *error)
{
    struct stat status;
    const bool is_standard_input = strcmp(path, "-") == 0;
    if (!is_standard_input && stat(path, &status) != 0)
        return fail_errno(error, "cannot open %s", path);
    if (is_standard_input || !(S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)))
        return fail_about(error, "pipepart",
                          "--pipepart needs a file it can seek in, and %s is not one; use --pipe",
                          is_standard_input ? "standard input" : path);
    /* stat() does not give the size of a block device. */
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot open %s", path);
    const off_t end = lseek(fd, 0, SEEK_END);
    const bool measured = end >= 0 || fail_errno(error, "--pipepart cannot seek in %s", path);
    close(fd);
    *size = (uint64_t)end;
    *modified_ns = (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
    return measured;
}

static bool plan_parts(struct blocks *blocks, struct error *error)
{
    const struct blocks_options *options = blocks->options;
    if (options->paths.count == 0)
        return fail(error, "--pipepart cannot seek in standard input; name a file with -a");
    if (options->records || options->lines)
        return fail_about(error, "pipepart",
                          "--pipepart does not count records; use --pipe with -N, -n and -L");
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < options->paths.count; i++) {
        uint64_t size = 0, modified_ns = 0;
        if (!measure_file(options->paths.items[i], &size, &modified_ns, error))
            return error_about(error, "items-from");
        total_bytes += size;
    }
    const uint64_t per_slot =
        options->block_bytes ? -(uint64_t)options->block_bytes : DEFAULT_BLOCKS_PER_SLOT;
    blocks->block_bytes = options->block_bytes > 0
                              ? (uint64_t)options->block_bytes
                              : 1 + total_bytes / per_slot / (options->slots ? options->slots : 1);
    return true;
}

static bool plan_stream(struct blocks *blocks, struct error *error)
{
    const int64_t block_bytes = blocks->options->block_bytes;
    if (block_bytes < 0)
        return fail(error, "a negative --block needs --pipepart, which knows the input's size");
    if (block_bytes > (int64_t)MAX_STREAM_BLOCK_GIB << 30)
        return fail_about(error, "pipe block",
                          "--pipe holds a block in memory, so --block is limited to %dG; "
                          "--pipepart has no limit",
                          MAX_STREAM_BLOCK_GIB);
    blocks->block_bytes = block_bytes ? (uint64_t)block_bytes : DEFAULT_BLOCK_BYTES;
    return true;
}

struct blocks *blocks_open(const struct blocks_options *options, const struct feed_hooks *hooks,
                           struct error *error)
{
    struct blocks *blocks = alloc_zeroed(1, sizeof *blocks);
    blocks->options = options;
    blocks->hooks = hooks;
    if (boundary_open(&blocks->records, options->recend, options->recstart, options->regexp,
                      error) &&
        boundary_open(&blocks->lines, NULL, NULL, false, error) && parse_header(blocks, error) &&
        (!options->group_by || row_key_open(&blocks->groups.key, "--group-by", options->group_by,
                                            options->colsep ? options->colsep : "\\t", error)) &&
        (options->in_place ? plan_parts(blocks, error) : plan_stream(blocks, error)))
        return blocks;
    blocks_close(blocks);
    return NULL;
}

static bool await_header(struct blocks *blocks, size_t *size, struct error *error)
{
    struct stream *stream = &blocks->stream;
    if (!blocks->header_pattern)
        return boundary_await(&blocks->lines, stream, blocks->header_lines, size, error);
    for (;;) {
        const size_t held = stream_size(stream);
        const enum pattern_flags flags =
            PATTERN_ANCHORED | (stream->ended ? PATTERN_PLAIN : PATTERN_UNFINISHED);
        struct pattern_match match;
        const enum pattern_result result = pattern_find(blocks->header_pattern, stream_data(stream),
                                                        held, 0, flags, &match, error);
        *size = result == PATTERN_FOUND ? match.end : 0;
        const bool undecided = result == PATTERN_MISSING && match.start == 0 && !stream->ended;
        if (!undecided)
            return result != PATTERN_FAILED;
        const size_t more = held > STREAM_READ_BYTES ? held : 1;
        if (!boundary_check_held(stream, held, error) || !stream_fill(stream, held + more, error))
            return false;
    }
}

/* Opens an input, and moves past its skipped line and its header. */
static bool open_input(struct blocks *blocks, const char *path, struct error *error)
{
    struct stream *stream = &blocks->stream;
    stream_free(stream);
    if (blocks->options->in_place &&
        !measure_file(path, &blocks->file_bytes, &blocks->modified_ns, error))
        return false;
    size_t skipped_bytes = 0;
    if (!stream_open(stream, path, error))
        return false;
    stream->drops_blank_lines = blocks->options->drops_blank_lines && !blocks->options->in_place;
    if (!boundary_await(&blocks->lines, stream, blocks->options->skip_first_line, &skipped_bytes,
                        error))
        return false;
    stream->used_bytes += skipped_bytes;
    size_t head_size = 0;
    if (!await_header(blocks, &head_size, error))
        return false;
    buffer_clear(&blocks->head);
    buffer_add(&blocks->head, stream_data(stream), head_size);
    stream->used_bytes += head_size;
    blocks->offset = skipped_bytes + head_size;
    groups_restart(&blocks->groups);
    return !head_size ||
           row_key_read_header(&blocks->groups.key, blocks->head.data, head_size, error);
}

static void warn_of_growth(const struct blocks *blocks, uint64_t old_bytes)
{
    if (!blocks->hooks->warn)
        return;
    char *message = alloc_format("a record is longer than %ju bytes, so blocks now have up to %ju",
                                 (uintmax_t)old_bytes, (uintmax_t)blocks->block_bytes);
    blocks->hooks->warn(blocks->hooks->context, message);
    free(message);
}

/* -L counts lines, whatever --recend and --recstart say. */
static const struct boundary *counted_boundary(const struct blocks *blocks)
{
    return blocks->options->lines ? &blocks->lines : &blocks->records;
}

/* Blocks end at the last boundary within block_bytes, which grows when there is none. */
static bool cut_by_size(struct blocks *blocks, uint64_t group, size_t *cut, struct error *error)
{
    struct stream *stream = &blocks->stream;
    const uint64_t old_bytes = blocks->block_bytes;
    for (;;) {
        const uint64_t timeout_ms = blocks->options->timeout_ms;
        if (!(timeout_ms ? stream_fill_within(stream, blocks->block_bytes, timeout_ms, error)
                         : stream_fill(stream, blocks->block_bytes, error)))
            return false;
        const bool is_short = stream_size(stream) < blocks->block_bytes;
        const bool is_last = is_short && stream->ended;
        const size_t size = is_short ? stream_size(stream) : blocks->block_bytes;
        *cut = 0;
        if ((!is_last || group > 1) &&
            !boundary_find_last(counted_boundary(blocks), stream_data(stream), size, group, cut,
                                error))
            return false;
        if (*cut == 0 && is_last)
            *cut = size;
        if (*cut > 0 || is_last)
            break;
        if (is_short)
            continue;
        if (!boundary_check_held(stream, size, error))
            return false;
        blocks->block_bytes += (blocks->block_bytes * 3 + 9) / 10 + 1;
    }
    if (blocks->block_bytes != old_bytes)
        warn_of_growth(blocks, old_bytes);
    return true;
}

static bool cut_csv(struct blocks *blocks, uint64_t group, size_t *cut, struct error *error)
{
    struct stream *stream = &blocks->stream;
    const uint64_t wanted = group * blocks->options->records;
    uint64_t count = 0;
    bool quoted = false;
    *cut = 0;
    for (size_t at = 0; wanted ? count < wanted : *cut == 0 || at < blocks->block_bytes; at++) {
        if (at >= stream_size(stream) &&
            !(boundary_check_held(stream, at, error) && stream_fill(stream, at + 1, error)))
            return false;
        if (at >= stream_size(stream)) {
            *cut = stream_size(stream);
            break;
        }
        const char byte = stream_data(stream)[at];
        quoted ^= byte == '"';
        if (byte == '\n' && !quoted && ++count % group == 0)
            *cut = at + 1;
    }
    return true;
}

static bool cut_block(struct blocks *blocks, size_t *cut, struct error *error)
{
    const struct blocks_options *options = blocks->options;
    const uint64_t group = options->lines ? options->lines : 1;
    if (options->group_by)
        return groups_cut(&blocks->groups, &blocks->stream, options->records, blocks->block_bytes,
                          cut, error);
    if (options->csv && !options->recstart && !options->recend)
        return cut_csv(blocks, group, cut, error);
    return options->records ? boundary_await(counted_boundary(blocks), &blocks->stream,
                                             group * options->records, cut, error)
                            : cut_by_size(blocks, group, cut, error);
}

/* A block that --rrs empties makes no task, since the task would have no input. */
static enum feed_status next_from_stream(struct blocks *blocks, struct block *block,
                                         struct error *error)
{
    struct stream *stream = &blocks->stream;
    do {
        size_t size = 0;
        if (!cut_block(blocks, &size, error))
            return FEED_FAILED;
        if (size == 0)
            return FEED_END;
        *block = (struct block){.data = stream_data(stream), .size = size};
        stream->used_bytes += size;
        if (blocks->options->remove_separators) {
            if (!boundary_strip(&blocks->records, block->data, size, &blocks->bare, error))
                return FEED_FAILED;
            *block = (struct block){.data = blocks->bare.data, .size = blocks->bare.size};
        }
    } while (block->size == 0);
    return FEED_MORE;
}

/* Parts end at the first boundary past block_bytes. Only the bytes up to it are read. */
static enum feed_status next_part(struct blocks *blocks, struct block *block, struct error *error)
{
    if (blocks->offset >= blocks->file_bytes)
        return FEED_END;
    const uint64_t left_bytes = blocks->file_bytes - blocks->offset;
    uint64_t size = blocks->block_bytes;
    if (size < left_bytes) {
        size_t overhang = 0;
        if (!stream_seek(&blocks->stream, blocks->offset + size, error) ||
            !boundary_await_first(&blocks->records, &blocks->stream, &overhang, error))
            return FEED_FAILED;
        size += overhang;
        if (blocks->options->group_by) {
            blocks->stream.used_bytes += overhang;
            groups_restart(&blocks->groups);
            if (!groups_cut(&blocks->groups, &blocks->stream, 1, 0, &overhang, error))
                return FEED_FAILED;
            size += overhang;
        }
    }
    *block = (struct block){.path = blocks->stream.name,
                            .offset = blocks->offset,
                            .size = size < left_bytes ? size : left_bytes,
                            .file_bytes = blocks->file_bytes,
                            .modified_ns = blocks->modified_ns};
    blocks->offset += block->size;
    return FEED_MORE;
}

enum feed_status blocks_next(struct blocks *blocks, struct block *block, struct error *error)
{
    const struct words *paths = &blocks->options->paths;
    if (blocks->options->cut != BLOCKS_BY_RECORDS) {
        *block = (struct block){.cut = blocks->options->cut};
        return blocks->opened_count++ ? FEED_END : FEED_MORE;
    }
    for (;;) {
        if (!blocks->is_open) {
            if (blocks->opened_count == (paths->count ? paths->count : 1))
                return FEED_END;
            if (!open_input(blocks, paths->count ? paths->items[blocks->opened_count] : "-", error))
                return FEED_FAILED;
            blocks->opened_count++;
        }
        const enum feed_status status = blocks->options->in_place
                                            ? next_part(blocks, block, error)
                                            : next_from_stream(blocks, block, error);
        blocks->is_open = status != FEED_END;
        block->head = blocks->head.data;
        block->head_size = blocks->head.size;
        if (blocks->is_open)
            return status;
    }
}

struct stream *blocks_rest_as_lines(struct blocks *blocks, size_t *block_bytes)
{
    const struct blocks_options *options = blocks->options;
    *block_bytes = blocks->block_bytes;
    const bool is_plain = !options->in_place && !options->recstart && !options->recend &&
                          !options->drops_blank_lines && !options->csv &&
                          !options->remove_separators && !options->records && !options->lines &&
                          !options->timeout_ms && !options->group_by;
    return is_plain && blocks->opened_count >= options->paths.count ? &blocks->stream : NULL;
}

void blocks_close(struct blocks *blocks)
{
    if (!blocks)
        return;
    boundary_close(&blocks->records);
    boundary_close(&blocks->lines);
    groups_free(&blocks->groups);
    pattern_free(blocks->header_pattern);
    stream_free(&blocks->stream);
    buffer_free(&blocks->head);
    buffer_free(&blocks->bare);
    free(blocks);
}
