#include "job/manifest.h"

#include "store/name.h"
#include "store/tree.h"

#include <stdlib.h>
#include <string.h>

static char *expand(const struct template *template, const struct template_values *values)
{
    struct buffer name = {0};
    template_expand(template, values, &name);
    return buffer_take(&name);
}

void manifest_add_names(const struct template *template, const struct template_values *values,
                        struct words *names)
{
    if (!values->args.size || !(template_uses(template) & TEMPLATE_VALUES) ||
        template_has_columns(template)) {
        words_adopt(names, expand(template, values));
        return;
    }
    struct template_values one = *values;
    one.stored = one.stored.size ? one.stored : one.args;
    for (struct args rest = values->args; args_next_record(&rest, &one.args);)
        words_adopt(names, expand(template, &one));
}

/* Joins the two unless name is absolute, and drops empty components and ".". */
static char *resolve(const char *directory, const char *name)
{
    char *joined = alloc_format("%s/%s", name[0] == '/' ? "" : directory, name);
    struct buffer path = {0};
    const char *rest = joined;
    for (char *part; (part = name_next(&rest)); free(part))
        buffer_format(&path, "/%s", part);
    free(joined);
    return buffer_take(&path);
}

const char *manifest_below(const char *root, const char *name)
{
    const size_t size = strlen(root);
    return strncmp(root, name, size) == 0 && (!name[size] || name[size] == '/') ? name + size
                                                                                : NULL;
}

void manifest_reroot(Wire__File *file, const char *root, const char *new_root)
{
    char *name = alloc_format("%s%s", new_root, file->name + strlen(root));
    free(file->name);
    file->name = name;
}

/* The name relative to the job's directory, or NULL unless it is something in there. */
static char *home_of(const Wire__Job *spec, const char *name)
{
    char *root = resolve("", spec->directory);
    char *path = resolve(root, name);
    const char *rest = manifest_below(root, path);
    struct error ignored;
    char *home = rest && *rest && name_check(rest + 1, &ignored) ? alloc_string(rest + 1) : NULL;
    free(path);
    free(root);
    return home;
}

char *manifest_output_path(const struct job_templates *templates,
                           const struct template_values *values)
{
    const Wire__Job *spec = templates->spec;
    const bool moves = templates->workdir && strcmp(spec->workdir, "...") != 0;
    char *workdir = moves ? expand(templates->workdir, values) : alloc_string("");
    char *base = resolve(spec->directory, workdir);
    char *name = expand(templates->output, values);
    char *path = name[0] ? resolve(base, name) : NULL;
    free(name);
    free(base);
    free(workdir);
    return path;
}

bool manifest_make(struct manifest *manifest, const struct job_templates *templates,
                   const struct template_values *values, struct error *error)
{
    *manifest = (struct manifest){0};
    for (size_t i = 0; i < templates->transfers.count; i++)
        manifest_add_names(deque_at(&templates->transfers, i), values, &manifest->transfers);
    for (size_t i = 0; i < templates->returns.count; i++)
        manifest_add_names(deque_at(&templates->returns, i), values, &manifest->returns);
    for (size_t i = 0; i < manifest->returns.count; i++) {
        const char *name = manifest->returns.items[i];
        char *home = home_of(templates->spec, name);
        if (!home)
            return name_fail(error, "return", name,
                             "the name must lie within the job's directory, and hold no \"..\"");
        words_adopt(&manifest->homes, home);
    }
    if (!templates->output)
        return true;
    manifest->output_path = manifest_output_path(templates, values);
    if (!manifest->output_path)
        return fail(error, "--output gives this task an empty name");
    char *home = home_of(templates->spec, manifest->output_path);
    manifest->output_name = home ? home : tree_staged_name(manifest->output_path);
    return true;
}

void manifest_free(struct manifest *manifest)
{
    words_free(&manifest->transfers);
    words_free(&manifest->returns);
    words_free(&manifest->homes);
    free(manifest->output_path);
    free(manifest->output_name);
}
