#include "daemon/barrier_input.h"

#include "base/file.h"
#include "client/output/record.h"
#include "ledger/browse.h"
#include "spec/options/options.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct joining {
    struct gathering *gathering;
    int fd;
    bool ends_lines; /* so that no task's last line runs into the next task's first */
    char last_byte;
};

static bool pour(void *context, const char *bytes, size_t size, struct error *error)
{
    struct joining *joining = context;
    joining->last_byte = bytes[size - 1];
    if (joining->gathering->stopped)
        return fail(error, "the coordinator is stopping");
    return file_write_all(joining->fd, bytes, size) ||
           fail_errno(error, "cannot write %s", joining->gathering->path);
}

static bool join_output(struct joining *joining, const Wire__Output *output, struct error *error)
{
    if (!output || !output->size)
        return true;
    char *path = store_locate(joining->gathering->store, output->blob);
    if (output->blob && !path)
        return fail(error,
                    "a task's stored output has been deleted or damaged; submit the job again");
    const struct record_output whole = {
        .data = (const char *)output->data.data, .path = path, .size = output->size};
    const bool joined =
        record_output_walk(&whole, pour, joining, error) &&
        (!joining->ends_lines || joining->last_byte == '\n' || pour(joining, "\n", 1, error));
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

static bool join_stages(struct gathering *gathering, int fd, struct error *error)
{
    const Wire__Stage *stage = gathering->spec->stage;
    const struct options *options = gathering->options;
    struct joining joining = {gathering, fd,
                              .ends_lines = !options->feed.delimiter && !options->blocks.recend};
    struct sql sql = {0};
    sql_open(&sql, gathering->ledger_path, SQLITE_OPEN_READONLY);
    bool joined = true;
    for (size_t i = 0; joined && i < stage->n_after; i++)
        joined = join_stage(&joining, &sql, gathering->job - stage->index + stage->after[i], error);
    sql_close(&sql);
    return joined;
}

static bool read_options(struct gathering *gathering, struct error *error)
{
    const Wire__Stage *stage = gathering->spec->stage;
    struct words *argv = &gathering->argv;
    words_add(argv, "--plain");
    words_adopt(argv, alloc_format("--arg-file=%s", gathering->path));
    for (size_t i = 0; i < stage->n_cutting; i++)
        words_add(argv, stage->cutting[i]);
    words_add(argv, "--");
    words_add(argv, "true");
    struct options *options = gathering->options = options_parse(argv->count, argv->items, error);
    if (!options)
        return false;
    options->feed.shuffle_seed = gathering->spec->token;
    options->feed.spread = options->spread ? stage->slots : 0;
    options->feed.tmpdir = sqlite3_temp_directory ? sqlite3_temp_directory : "/tmp";
    options->blocks.slots = stage->slots;
    return (options->action == OPTIONS_RUN && stage->slots) ||
           fail(error, "the stage is malformed");
}

static bool open_source(struct gathering *gathering, struct error *error)
{
    gathering->path = store_scratch_pattern(gathering->store);
    const int fd = mkostemp(gathering->path, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot create %s", gathering->path);
    const bool joined = read_options(gathering, error) && join_stages(gathering, fd, error);
    close(fd);
    if (!joined || !recipe_compile(&gathering->recipe, gathering->spec, error))
        return false;
    struct source *source = &gathering->source;
    const struct options *options = gathering->options;
    source_init(source);
    source->recipe = &gathering->recipe;
    gathering->packer = (struct packer){.recipe = &gathering->recipe, .store = gathering->store};
    if (options->job.syntax->stream)
        source->blocks = blocks_open(&options->blocks, &source->hooks, error);
    else
        source->feed = feed_open(&options->feed, &source->hooks, error);
    return source->blocks || source->feed;
}

/* The scratch file's name would mean nothing to the user. */
static void rename_input(const struct gathering *gathering, struct error *error)
{
    const struct error cause = *error;
    const char *name = gathering->source.recipe ? strstr(cause.text, gathering->path) : NULL;
    if (name)
        error_format(error, "%.*sthe output before it%s", (int)(name - cause.text), cause.text,
                     name + strlen(gathering->path));
}

Wire__Offer *gathering_read(struct gathering *gathering, uint64_t skip, struct error *error)
{
    Wire__Offer *offer = NULL;
    if (gathering->path || open_source(gathering, error))
        offer = portion_read(&gathering->source, &gathering->packer, gathering->job, skip, error);
    if (!offer)
        rename_input(gathering, error);
    return offer;
}

void gathering_free(struct gathering *gathering)
{
    packer_free(&gathering->packer);
    source_free(&gathering->source);
    recipe_free(&gathering->recipe);
    options_free(gathering->options);
    words_free(&gathering->argv);
    if (gathering->path)
        unlink(gathering->path);
    free(gathering->path);
    proto_free(gathering->spec);
}
