#include "daemon/barrier_input.h"

#include "base/file.h"
#include "client/output/record.h"
#include "ledger/browse/browse.h"
#include "spec/plan/cutting.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/stage_id.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct joining {
    struct barrier_input *barrier_input;
    int fd;
    bool ends_lines; /* so that no task's last line runs into the next task's first */
    char last_byte;
};

static bool write_bytes(void *context, const char *bytes, size_t size, struct error *error)
{
    struct joining *joining = context;
    joining->last_byte = bytes[size - 1];
    if (joining->barrier_input->stopped)
        return fail(error, "the coordinator is stopping");
    return file_write_all(joining->fd, bytes, size) ||
           fail_errno(error, "cannot write %s", joining->barrier_input->path);
}

static bool join_output(struct joining *joining, const Wire__Output *output, struct error *error)
{
    if (!output || !output->size)
        return true;
    char *path = store_locate(joining->barrier_input->store, output->blob);
    if (output->blob && !path)
        return fail(error,
                    "a task's stored output has been deleted or damaged; submit the job again");
    const struct record_output whole = {
        .data = (const char *)output->data.data, .path = path, .size = output->size};
    const bool joined = record_output_walk(&whole, write_bytes, joining, error) &&
                        (!joining->ends_lines || joining->last_byte == '\n' ||
                         write_bytes(joining, "\n", 1, error));
    free(path);
    return joined;
}

static bool join_stage(struct joining *joining, struct sql *sql, uint64_t job, struct error *error)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    request.job = job;
    bool joined = true;
    for (bool more = true; joined && more;) {
        Wire__Response *page = proto_new(&wire__response__descriptor);
        browse_output(sql, &request, page);
        for (size_t i = 0; joined && i < page->n_outcomes; i++) {
            const Wire__Result *result = page->outcomes[i]->result;
            for (size_t copy = 0; joined && copy <= result->n_copies; copy++)
                joined = result_failed(result_copy(result, copy)) ||
                         join_output(joining, result_copy(result, copy)->out, error);
        }
        more = page->more;
        request.cursor = page->cursor;
        proto_free(page);
    }
    return joined && sql_check(sql, error);
}

static bool join_stages(struct barrier_input *barrier_input, int fd, struct error *error)
{
    const Wire__Stage *stage = barrier_input->spec->stage;

    struct joining joining = {barrier_input, fd,
                              .ends_lines =
                                  !barrier_input->feed.delimiter && !barrier_input->blocks.recend};
    struct sql sql = {0};
    sql_open(&sql, barrier_input->ledger_path, SQLITE_OPEN_READONLY);
    bool joined = true;
    for (size_t i = 0; joined && i < stage->n_after; i++)
        joined =
            join_stage(&joining, &sql,
                       stage_id_of(stage_id_number(barrier_input->job), stage->after[i]), error);
    sql_close(&sql);
    return joined;
}

static bool read_cutting(struct barrier_input *barrier_input, struct error *error)
{
    struct feed_options *feed = &barrier_input->feed;
    if (!cutting_decode(barrier_input->spec->stage, feed, &barrier_input->blocks, error))
        return false;
    barrier_input->file.path = barrier_input->path;
    feed->sources = &barrier_input->file;
    feed->source_count = 1;
    feed->shuffle_seed = barrier_input->spec->token;
    feed->tmpdir = sqlite3_temp_directory ? sqlite3_temp_directory : "/tmp";
    words_add(&barrier_input->blocks.paths, barrier_input->path);
    return true;
}

static bool open_source(struct barrier_input *barrier_input, struct error *error)
{
    barrier_input->path = store_scratch_pattern(barrier_input->store);
    const int fd = mkostemp(barrier_input->path, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot create %s", barrier_input->path);
    const bool joined = read_cutting(barrier_input, error) && join_stages(barrier_input, fd, error);
    close(fd);
    if (!joined ||
        !job_templates_compile(&barrier_input->job_templates, barrier_input->spec, error))
        return false;
    struct source *source = &barrier_input->source;

    source_init(source);
    source->job_templates = &barrier_input->job_templates;
    barrier_input->packer = (struct packer){.job_templates = &barrier_input->job_templates,
                                            .store = barrier_input->store};
    if (barrier_input->spec->syntax->stream)
        source->blocks = blocks_open(&barrier_input->blocks, &source->hooks, error);
    else
        source->feed = feed_open(&barrier_input->feed, &source->hooks, error);
    return source->blocks || source->feed;
}

/* The scratch file's name would mean nothing to the user. */
static void rename_input(const struct barrier_input *barrier_input, struct error *error)
{
    const struct error cause = *error;
    const char *name =
        barrier_input->source.job_templates ? strstr(cause.text, barrier_input->path) : NULL;
    if (name)
        error_wrap(error, "%.*sthe output before it%s", (int)(name - cause.text), cause.text,
                   name + strlen(barrier_input->path));
}

Wire__Offer *barrier_input_read(struct barrier_input *barrier_input, uint64_t skip,
                                struct error *error)
{
    Wire__Offer *offer = NULL;
    if (barrier_input->path || open_source(barrier_input, error))
        offer = offer_reader_read(&barrier_input->source, &barrier_input->packer,
                                  barrier_input->job, skip, error);
    if (!offer)
        rename_input(barrier_input, error);
    return offer;
}

void barrier_input_free(struct barrier_input *barrier_input)
{
    packer_free(&barrier_input->packer);
    source_free(&barrier_input->source);
    job_templates_free(&barrier_input->job_templates);
    words_free(&barrier_input->blocks.paths);
    if (barrier_input->path)
        unlink(barrier_input->path);
    free(barrier_input->path);
    proto_free(barrier_input->spec);
}
