/* Reads the programs of --source into a job, and stores their code for other machines. */
#include "spec/plan/plan.h"

#include "client/input/program.h"
#include "input/template/quote.h"
#include "store/blob.h"

#include <string.h>

static bool add_program(struct plan *plan, const char *path, const struct words *flags,
                        struct error *error)
{
    Wire__Job *spec = &plan->options->job;
    Wire__Program *program = program_read(path, flags, &plan->abilities, error);
    if (!program)
        return false;
    spec->programs[spec->n_programs++] = program;
    for (size_t i = 0; i + 1 < spec->n_programs; i++)
        if (strcmp(spec->programs[i]->name, program->name) == 0)
            return fail(error, "--source: %s and %s would both be ./%s", spec->programs[i]->typed,
                        path, program->name);
    return true;
}

static bool check_abilities(const struct plan *plan, struct error *error)
{
    const struct words own = {plan->capacity->abilities, plan->capacity->n_abilities, 0};
    if (plan->options->pool || plan->has_hosts || plan->options->dry_run)
        return true;
    for (size_t i = 0; i < plan->abilities.count; i++)
        if (!words_contain(&own, plan->abilities.items[i]))
            return fail(error, "--source needs %s, which this machine lacks",
                        plan->abilities.items[i]);
    return true;
}

bool plan_programs(struct plan *plan, struct error *error)
{
    const struct options *options = plan->options;
    Wire__Job *spec = &plan->options->job;
    if (!options->sources.count)
        return !options->cflags ||
               fail_about(error, "cflags", "--cflags is for the compiler of --source");
    struct words flags = {0};
    struct error cause;
    bool valid = !options->cflags || quote_split(options->cflags, &flags, &cause) ||
                 fail_about(error, "cflags", "--cflags: %s", cause.text);
    spec->programs = plan->programs =
        alloc_zeroed(options->sources.count + 1, sizeof(Wire__Program *));
    for (size_t i = 0; valid && i < options->sources.count; i++)
        valid = add_program(plan, options->sources.items[i], &flags, error);
    words_free(&flags);
    spec->abilities = plan->abilities.items;
    spec->n_abilities = plan->abilities.count;
    return (valid && check_abilities(plan, error)) || error_about(error, "source");
}

bool plan_programs_stage(const Wire__Job *spec, struct store *store, struct error *error)
{
    for (size_t i = 0; i < spec->n_programs; i++) {
        const Wire__Program *program = spec->programs[i];
        for (size_t k = 0; k < program->n_files; k++) {
            struct blob read, added;
            blob_from_wire(&read, program->files[k]->blob);
            if (!store_add(store, program->origins[k], STORE_COPY, &added, error))
                return false;
            if (!blob_equal(&read, &added))
                return fail(error, "%s has changed during the run", program->origins[k]);
        }
    }
    return true;
}
