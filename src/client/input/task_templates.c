#include "client/input/task_templates.h"

#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool task_templates_add(struct task_templates *files, const Wire__Syntax *syntax, const char *name,
                        const char *text, struct error *error)
{
    const char *const texts[] = {name, text};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct template *template = template_text(syntax, texts[i], error);
        if (!template)
            return false;
        deque_push_back(&files->templates, template);
        if ((template_uses(template) & TEMPLATE_SLOT) && !files->has_one_slot)
            return fail(error, "--template cannot use the slot, which a task gets only when it "
                               "starts; use {#} or -j1");
    }
    return true;
}

/* Where tasks are read before others have run, two that share a name must also share its text. */
static bool write_one(struct task_templates *files, struct buffer *name, const struct buffer *text,
                      struct error *error)
{
    const char *path = buffer_text(name);
    const bool is_taken = history_claim(files->written, path, name->size) != HISTORY_NEW;
    history_add(files->written, path, name->size, false);
    if (!is_taken)
        history_add_redo(files->written, ++files->written_count, 0, path, name->size);
    if (!is_taken || files->has_one_slot) {
        return file_create(path, O_TRUNC, 0666, text->data, text->size) ||
               fail_errno(error, "cannot write %s", path);
    }
    struct buffer old = {0};
    const bool agrees = file_read_all(path, text->size + 1, &old) && old.size == text->size &&
                        memcmp(buffer_text(&old), text->data, old.size) == 0;
    buffer_free(&old);
    return agrees ||
           fail(error, "--template gives two tasks the file %s; use {#} in its name, or -j1", path);
}

bool task_templates_write(struct task_templates *files, const struct template_values *values,
                          struct error *error)
{
    bool written = true;
    for (size_t i = 0; written && i < files->templates.count; i += 2) {
        if (!files->written)
            files->written = history_new();
        struct buffer name = {0}, text = {0};
        template_expand(deque_at(&files->templates, i), values, &name);
        template_expand(deque_at(&files->templates, i + 1), values, &text);
        written = write_one(files, &name, &text, error) && history_check(files->written, error);
        buffer_free(&name);
        buffer_free(&text);
    }
    return written;
}

void task_templates_free(struct task_templates *files)
{
    struct buffer name = {0};
    for (uint64_t id = 0, seq;
         files->cleans_up && files->written && history_next_redo(files->written, &id, &seq, &name);)
        unlink(buffer_text(&name));
    buffer_free(&name);
    history_free(files->written);
    for (struct template *template; (template = deque_pop_front(&files->templates));)
        template_free(template);
    deque_free(&files->templates, NULL);
    *files = (struct task_templates){0};
}
