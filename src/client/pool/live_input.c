#include "client/pool/live_input.h"

#include "base/alloc.h"
#include "base/file.h"
#include "wire/validate.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { OFFER_BYTES = VALIDATE_MAX_INLINE_BYTES };

bool live_input_open(struct live_input *input, const char *tmpdir, struct error *error)
{
    char *path = alloc_format("%s/muster-input-XXXXXX", tmpdir);
    *input = (struct live_input){.kept = mkostemp(path, O_CLOEXEC)};
    const bool opened = input->kept >= 0 ? unlink(path) == 0 : false;
    free(path);
    return opened || fail_errno(error, "cannot keep standard input in %s", tmpdir);
}

static bool read_what_is_ready(struct live_input *input, uint8_t *scratch, struct error *error)
{
    struct pollfd ready = {.fd = STDIN_FILENO, .events = POLLIN};
    size_t size = 0;
    while (!input->ended && size < OFFER_BYTES && poll(&ready, 1, 0) > 0) {
        const ssize_t got = read(STDIN_FILENO, scratch + size, OFFER_BYTES - size);
        if (got < 0)
            return fail_errno(error, "cannot read standard input");
        size += (size_t)got;
        input->ended = got == 0;
    }
    input->size += size;
    return file_write_all(input->kept, scratch, size) ||
           fail_errno(error, "cannot keep standard input in a temporary file (see --tmpdir)");
}

bool live_input_offer(struct live_input *input, Wire__Excerpt *question, struct error *error)
{
    question->in.data = alloc_resize(question->in.data, OFFER_BYTES, 1);
    if (question->in_offset == input->size && !read_what_is_ready(input, question->in.data, error))
        return false;
    const ssize_t got =
        pread(input->kept, question->in.data, OFFER_BYTES, (off_t)question->in_offset);
    if (got < 0)
        return fail_errno(error, "cannot read standard input back from its temporary file");
    question->in.len = (size_t)got;
    question->in_ends = input->ended && question->in_offset + question->in.len == input->size;
    return true;
}

void live_input_close(struct live_input *input)
{
    file_close(&input->kept);
}
