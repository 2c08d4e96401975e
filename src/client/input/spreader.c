#include "client/input/spreader.h"

#include "base/file.h"
#include "host/shared_pipe.h"
#include "host/splice.h"
#include "input/sources/row_key.h"
#include "input/sources/stream.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

enum { LINE_END_BYTES = 4096 }; /* within which a line usually ends */

struct outlet {
    uint64_t seq;
    char *name;
    _Atomic int read_end; /* kept until its task has ended, which a write then shows; or -1 */
    int write_end;        /* -1 once nothing more goes to it */
    struct buffer unsent;
    size_t sent_bytes; /* of that */
};

struct spreader {
    const struct spreader_options *options;
    const struct blocks_options *input;
    const struct feed_hooks *hooks;
    struct blocks *blocks;
    struct row_key key;
    struct outlet *outlets;
    struct pollfd *polls;
    uint32_t slots;
    _Atomic size_t count;
    size_t turn;
};

const char *spreader_option(enum spreader_mode mode)
{
    static const char *const options[] = {"", "--round-robin", "--tee", "--shard", "--bin"};
    return options[mode];
}

void spreader_set_slots(struct spreader *spreader, uint32_t slots)
{
    assert(!spreader->count);
    free(spreader->outlets);
    free(spreader->polls);
    spreader->slots = slots;
    spreader->outlets = alloc_zeroed(slots, sizeof *spreader->outlets);
    spreader->polls = alloc_zeroed(slots, sizeof *spreader->polls);
}

struct spreader *spreader_open(const struct spreader_options *options,
                               const struct blocks_options *blocks, const struct feed_hooks *hooks,
                               struct error *error)
{
    struct spreader *spreader = alloc_zeroed(1, sizeof *spreader);
    spreader->options = options;
    spreader->input = blocks;
    spreader->hooks = hooks;
    spreader_set_slots(spreader, blocks->slots);
    if (options->mode == SPREADER_TEE ||
        ((spreader->blocks = blocks_open(blocks, hooks, error)) &&
         (!options->key ||
          row_key_open(&spreader->key, spreader_option(options->mode), options->key,
                       blocks->colsep ? blocks->colsep : ",", error))))
        return spreader;
    spreader_close(spreader);
    return NULL;
}

bool spreader_expect(const struct spreader *spreader, uint64_t count, struct error *error)
{
    return count <= spreader->slots ||
           fail(error, "--tee runs all its %" PRIu64 " tasks at once, but -j allows %" PRIu32,
                count, spreader->slots);
}

bool spreader_add(struct spreader *spreader, uint64_t seq, struct block *input, struct error *error)
{
    assert(spreader->count < spreader->slots);
    struct outlet *outlet = &spreader->outlets[spreader->count];
    int ends[2] = {-1, -1};
    /* Counted records are few and slow, and in a roomy pipe too many would wait for one task. */
    if (!spreader->options->is_dry &&
        !(outlet->name = shared_pipe_make(ends, !spreader->input->records, error)))
        return false;
    outlet->seq = seq;
    outlet->read_end = ends[0];
    outlet->write_end = ends[1];
    spreader->count++;
    *input = (struct block){.path = outlet->name ? outlet->name : "", .offset = SHARED_PIPE_OFFSET};
    return true;
}

int spreader_take(const struct spreader *spreader, uint64_t seq, struct error *error)
{
    error_format(error, "it has no share of the stream");
    int fd = -1;
    for (size_t i = 0; i < spreader->count; i++)
        if (spreader->outlets[i].seq == seq && spreader->outlets[i].read_end >= 0)
            fd = shared_pipe_take(spreader->outlets[i].name, error);
    if (fd < 0)
        error_wrap(error, "task %" PRIu64 " has failed: %s", seq, error->text);
    return fd;
}

void spreader_release(struct spreader *spreader, uint64_t seq)
{
    for (size_t i = 0; i < spreader->count; i++) {
        if (spreader->outlets[i].seq == seq) {
            int fd = atomic_exchange(&spreader->outlets[i].read_end, -1);
            file_close(&fd);
        }
    }
}

/* Returns how much is disposed of. A pipe fails only when it is full or has no reader. */
static size_t write_some(struct outlet *outlet, const char *bytes, size_t size)
{
    const ssize_t sent = outlet->write_end < 0 ? -1 : write(outlet->write_end, bytes, size);
    if (sent >= 0)
        return (size_t)sent;
    if (outlet->write_end >= 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    file_close(&outlet->write_end);
    return size;
}

static void give(struct outlet *outlet, const char *bytes, size_t size)
{
    const size_t sent = outlet->unsent.size || !size ? 0 : write_some(outlet, bytes, size);
    if (sent < size)
        buffer_add(&outlet->unsent, bytes + sent, size - sent);
}

/* Writes what the pipes take, after waiting up to that long for one to take anything. Returns
 * whether anything was unsent. */
static bool push(struct spreader *spreader, int timeout_ms)
{
    bool any = false;
    for (size_t i = 0; i < spreader->count; i++) {
        struct outlet *outlet = &spreader->outlets[i];
        if (outlet->write_end < 0)
            buffer_clear(&outlet->unsent);
        spreader->polls[i] =
            (struct pollfd){outlet->unsent.size ? outlet->write_end : -1, POLLOUT, 0};
        any = any || outlet->unsent.size;
    }
    if (any)
        poll(spreader->polls, spreader->count, timeout_ms);
    for (size_t i = 0; i < spreader->count; i++) {
        struct outlet *outlet = &spreader->outlets[i];
        if (!spreader->polls[i].revents)
            continue;
        outlet->sent_bytes += write_some(outlet, outlet->unsent.data + outlet->sent_bytes,
                                         outlet->unsent.size - outlet->sent_bytes);
        if (outlet->sent_bytes == outlet->unsent.size) {
            buffer_clear(&outlet->unsent);
            outlet->sent_bytes = 0;
        }
    }
    return any;
}

static void drain(struct spreader *spreader)
{
    while (push(spreader, -1)) {
    }
}

static bool has_readers(const struct spreader *spreader)
{
    for (size_t i = 0; i < spreader->count; i++)
        if (spreader->outlets[i].write_end >= 0)
            return true;
    return false;
}

/* Each task sees the end of its input as soon as it has had its own share. */
void spreader_finish(struct spreader *spreader)
{
    do {
        for (size_t i = 0; i < spreader->count; i++)
            if (!spreader->outlets[i].unsent.size)
                file_close(&spreader->outlets[i].write_end);
    } while (push(spreader, -1));
}

/* Waits for an outlet that has sent all it was given; NULL if no task reads any more. */
static struct outlet *await_turn(struct spreader *spreader)
{
    for (int timeout_ms = 0; has_readers(spreader); timeout_ms = -1) {
        push(spreader, timeout_ms);
        for (size_t i = 0; i < spreader->count; i++) {
            const size_t index = (spreader->turn + i) % spreader->count;
            struct outlet *outlet = &spreader->outlets[index];
            if (outlet->read_end < 0)
                file_close(&outlet->write_end);
            if (outlet->write_end >= 0 && !outlet->unsent.size) {
                spreader->turn = index + 1;
                return outlet;
            }
            if (outlet->write_end >= 0 && spreader->options->in_turn)
                break;
        }
    }
    spreader->hooks->warn(spreader->hooks->context,
                          "every task of --round-robin has ended before the input");
    return NULL;
}

static void give_held(struct outlet *outlet, struct stream *stream, size_t size)
{
    give(outlet, stream_data(stream), size);
    stream->used_bytes += size;
}

/* A task cannot tell where its blocks end, unless their order is fixed. So most of each goes to it
 * unseen, and only the end of a line is looked for. */
static enum feed_status deal_unseen(struct spreader *spreader, struct stream *stream,
                                    size_t block_bytes, struct error *error)
{
    for (struct outlet *outlet;
         (!stream->ended || stream_size(stream)) && (outlet = await_turn(spreader));) {
        give_held(outlet, stream, stream_size(stream));
        const bool has_moved =
            !stream->ended && !outlet->unsent.size &&
            splice_some(stream->fd, outlet->write_end, block_bytes - STREAM_READ_BYTES);
        size_t read_bytes = has_moved ? LINE_END_BYTES : STREAM_READ_BYTES;
        for (const char *end = NULL; !end && !stream->ended; read_bytes = STREAM_READ_BYTES) {
            if (!stream_read_at_most(stream, read_bytes, error))
                return FEED_FAILED;
            end = memrchr(stream_data(stream), '\n', stream_size(stream));
            give_held(outlet, stream,
                      end ? (size_t)(end + 1 - stream_data(stream)) : stream_size(stream));
            if (!end)
                drain(spreader);
        }
    }
    return FEED_END;
}

static enum feed_status deal(struct spreader *spreader, uint64_t seq, struct block *input,
                             struct error *error)
{
    struct block block;
    enum feed_status status;
    while ((status = blocks_next(spreader->blocks, &block, error)) == FEED_MORE) {
        if (spreader->count < spreader->slots) {
            push(spreader, 0);
            if (!spreader_add(spreader, seq, input, error))
                return FEED_FAILED;
            give(&spreader->outlets[spreader->count - 1], block.head, block.head_size);
            give(&spreader->outlets[spreader->count - 1], block.data, block.size);
            return FEED_MORE;
        }
        struct outlet *outlet = await_turn(spreader);
        if (!outlet)
            return FEED_END;
        give(outlet, block.data, block.size);
        size_t block_bytes;
        struct stream *lines = blocks_rest_as_lines(spreader->blocks, &block_bytes);
        if (lines && !spreader->options->in_turn && block_bytes / 2 > STREAM_READ_BYTES)
            return deal_unseen(spreader, lines, block_bytes, error);
    }
    return status;
}

/* Like Perl, it takes the whole number that the key begins with, and 0 if there is none. */
static size_t bin_of(const char *key, size_t size, size_t count)
{
    const char *const end = key + size;
    while (key < end && isspace((unsigned char)*key))
        key++;
    const bool is_negative = key < end && *key == '-';
    size_t rest = 0;
    for (key += is_negative || (key < end && *key == '+');
         key < end && isdigit((unsigned char)*key); key++)
        rest = (rest * 10 + (size_t)(*key - '0')) % count;
    return ((is_negative ? count - rest : rest) + count - 1) % count;
}

static void route_row(void *context, const char *row, size_t row_size, const char *key, size_t size)
{
    struct spreader *spreader = context;
    const size_t count = spreader->slots;
    const size_t index = spreader->options->mode == SPREADER_BIN
                             ? bin_of(key, size, count)
                             : (uint32_t)XXH3_64bits(key, size) * count >> 32;
    buffer_add(&spreader->outlets[index].unsent, row, row_size);
}

static enum feed_status route(struct spreader *spreader, struct error *error)
{
    struct block block;
    while (has_readers(spreader)) {
        const enum feed_status status = blocks_next(spreader->blocks, &block, error);
        if (status != FEED_MORE)
            return status;
        if (!row_key_read_header(&spreader->key, block.head, block.head_size, error) ||
            !row_key_walk(&spreader->key, block.data, block.size, route_row, spreader, error))
            return FEED_FAILED;
        drain(spreader);
    }
    return FEED_END;
}

static enum feed_status copy(struct spreader *spreader, struct error *error)
{
    const struct words *paths = &spreader->input->paths;
    struct stream stream;
    int **outputs = alloc_zeroed(spreader->count + 1, sizeof *outputs);
    for (size_t i = 0; i < spreader->count; i++)
        outputs[i] = &spreader->outlets[i].write_end;
    const bool read = stream_open(&stream, paths->count ? paths->items[0] : "-", error) &&
                      (!spreader->count || splice_to_all(stream.fd, outputs, spreader->count) ||
                       fail_errno(error, "cannot read %s", stream.name));
    free(outputs);
    stream_free(&stream);
    return read ? FEED_END : FEED_FAILED;
}

enum feed_status spreader_next(struct spreader *spreader, uint64_t seq, struct block *input,
                               struct error *error)
{
    const struct spreader_options *options = spreader->options;
    if (options->mode != SPREADER_TEE && (options->key || options->is_dry) &&
        spreader->count < spreader->slots)
        return spreader_add(spreader, seq, input, error) ? FEED_MORE : FEED_FAILED;
    const enum feed_status status = options->is_dry                 ? FEED_END
                                    : options->mode == SPREADER_TEE ? copy(spreader, error)
                                    : options->key                  ? route(spreader, error)
                                                   : deal(spreader, seq, input, error);
    if (status == FEED_END)
        spreader_finish(spreader);
    return status;
}

void spreader_close(struct spreader *spreader)
{
    if (!spreader)
        return;
    for (size_t i = 0; i < spreader->count; i++) {
        struct outlet *outlet = &spreader->outlets[i];
        int read_end = outlet->read_end;
        file_close(&read_end);
        file_close(&outlet->write_end);
        buffer_free(&outlet->unsent);
        free(outlet->name);
    }
    row_key_close(&spreader->key);
    blocks_close(spreader->blocks);
    free(spreader->outlets);
    free(spreader->polls);
    free(spreader);
}
