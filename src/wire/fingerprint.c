#include "wire/fingerprint.h"

#include "base/buffer.h"
#include "wire/flow.h"

#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Each list and each text has its size in front, so no two tasks are described alike. */
static void add_number(struct buffer *text, uint64_t number)
{
    uint8_t bytes[sizeof number];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(number >> 8 * i);
    buffer_add(text, bytes, sizeof bytes);
}

static void add_bytes(struct buffer *text, ProtobufCBinaryData bytes)
{
    add_number(text, bytes.len);
    buffer_add(text, bytes.data, bytes.len);
}

static void add_word(struct buffer *text, const char *word)
{
    add_number(text, strlen(word));
    buffer_add_text(text, word);
}

static void add_words(struct buffer *text, char *const *words, size_t count)
{
    add_number(text, count);
    for (size_t i = 0; i < count; i++)
        add_word(text, words[i]);
}

static void add_blob(struct buffer *text, const Wire__Blob *blob)
{
    add_bytes(text, blob ? blob->hash : (ProtobufCBinaryData){0});
}

/* Of a mode, only the right to execute is the same under every umask. */
static void add_files(struct buffer *text, Wire__File *const *files, size_t count)
{
    add_number(text, count);
    for (size_t i = 0; i < count; i++) {
        add_word(text, files[i]->name);
        add_blob(text, files[i]->blob);
        add_number(text, files[i]->blob ? files[i]->mode & S_IXUSR : 0);
    }
}

static void add_job(struct buffer *text, const Wire__Job *job)
{
    add_number(text, job->function != 0);
    add_word(text, job->setup);
    add_words(text, job->declared_variables, job->n_declared_variables);
    add_files(text, job->basefiles, job->n_basefiles);
    add_number(text, job->n_programs);
    for (size_t i = 0; i < job->n_programs; i++) {
        const Wire__Program *program = job->programs[i];
        add_word(text, program->name);
        add_words(text, program->flags, program->n_flags);
        add_files(text, program->files, program->n_files);
    }
}

/* Templates are not parsed here, so whatever might be the task's number counts as that. */
static bool may_use_seq(const Wire__Job *job)
{
    bool may = job->syntax->mark_seq[0];
    for (size_t i = 0; !may && i < job->n_command; i++)
        may = strchr(job->command[i], '#') || strstr(job->command[i], "{=");
    return may;
}

static void add_command(struct buffer *text, const Wire__Job *job, const Wire__Task *task)
{
    add_words(text, task->spec->command, task->spec->n_command);
    add_word(text, task->spec->is_line ? job->syntax->shell : "");
    if (task->spec->n_command)
        return;
    add_words(text, job->command, job->n_command);
    add_bytes(text, task->args);
    add_number(text, may_use_seq(job) ? task->seq : 0);
    const size_t size = wire__syntax__get_packed_size(job->syntax);
    add_number(text, size);
    wire__syntax__pack(job->syntax, (uint8_t *)buffer_reserve(text, size));
    buffer_resize(text, text->size + size);
}

struct fingerprint fingerprint_of(const Wire__Job *job, const Wire__Task *task)
{
    const Wire__Flow *flow = task->spec->flow;
    struct buffer text = {0};
    add_word(&text, "muster task 1");
    if (!job->executor || !flow->recipe.len)
        add_job(&text, job);
    add_bytes(&text, flow->recipe);
    if (!flow->recipe.len)
        add_command(&text, job, task);
    add_words(&text, flow->variables, flow->n_variables);
    add_words(&text, flow->outputs, flow->n_outputs);
    size_t count;
    Wire__File **files = flow_list_files(task, &count);
    add_files(&text, files, count);
    free(files);
    add_bytes(&text, task->input_data);
    add_blob(&text, task->input_blob);
    for (size_t i = 0; i < flow->n_inputs; i++) {
        const Wire__Input *input = flow->inputs[i];
        if (!input->value || (flow->recipe.len && !input->task))
            continue;
        add_bytes(&text, input->value->data);
        add_blob(&text, input->value->blob);
    }
    struct fingerprint fingerprint;
    alloc_check(SHA256((const uint8_t *)text.data, text.size, fingerprint.bytes));
    buffer_free(&text);
    return fingerprint;
}
