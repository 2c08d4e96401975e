/* Adds to a job what it takes to other machines: --basefile, --env, and in a pool whatever a local
 * task would inherit. */
#include "spec/plan/plan.h"

#include "host/settings.h"
#include "spec/plan/environment.h"
#include "wire/validate.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

/* Takes the name. One that is not set here is left as the other machine has it. */
static void add_variable(struct words *variables, char *name)
{
    const char *value = getenv(name);
    if (value)
        words_adopt(variables, alloc_format("%s=%s", name, value));
    free(name);
}

bool plan_add_variables(struct words *variables, const char *names, struct error *error)
{
    while (*(names += strspn(names, ","))) {
        const int size = (int)strcspn(names, ",");
        if (size == 1 && names[0] == '_') {
            if (!environment_add_unrecorded(variables, error))
                return false;
            names++;
            continue;
        }
        if (memchr(names, '=', (size_t)size))
            return fail(error, "--env takes the name of an exported variable, not %.*s", size,
                        names);
        add_variable(variables, alloc_format("%.*s", size, names));
        add_variable(variables, alloc_format("BASH_FUNC_%.*s%%%%", size, names));
        add_variable(variables, alloc_format("BASH_FUNC_%.*s()", size, names));
        names += size;
    }
    return true;
}

static bool add_environment(struct plan *plan, struct error *error)
{
    Wire__Job *spec = plan->submit.spec;
    struct words unset = {0};
    if (!environment_choose(spec, &plan->variables, error))
        return false;
    environment_list_unset(&unset);
    spec->settings = plan->settings = settings_read();
    spec->settings->unset_variables = unset.items;
    spec->settings->n_unset_variables = unset.count;
    if (!spec->nice)
        spec->nice = MAX(getpriority(PRIO_PROCESS, 0), 0);
    return true;
}

bool plan_stage(struct plan *plan, struct store *store, struct error *error)
{
    const struct options *options = plan->options;
    Wire__Job *spec = plan->submit.spec;
    if (!plan_programs_stage(spec, store, error))
        return error_about(error, "source");
    for (size_t i = 0; i < options->variables.count; i++)
        if (!plan_add_variables(&plan->variables, options->variables.items[i], error))
            return error_about(error, "env");
    if (options->all_variables)
        environment_add_all(&plan->variables);
    spec->n_declared_variables = spec->graph ? plan->variables.count : 0;
    if (!spec->login_directory && (options->pool || !spec->graph) && !add_environment(plan, error))
        return false;
    for (size_t i = 0; i < options->basefiles.count; i++)
        if (!tree_pack(store, spec->directory, options->basefiles.items[i], TREE_INPUT_REFERENCE,
                       &plan->basefiles, error))
            return error_about(error, "basefile bf");
    spec->variables = spec->declared_variables = plan->variables.items;
    spec->n_variables = plan->variables.count;
    spec->basefile_names = options->basefiles.items;
    spec->n_basefile_names = options->basefiles.count;
    spec->basefiles = plan->basefiles.files;
    spec->n_basefiles = plan->basefiles.count;
    return wire__job__get_packed_size(spec) <= VALIDATE_MAX_JOB_BYTES ||
           fail(error,
                "the command, the variables and the list of %zu basefiles pass the limit of %d "
                "bytes; send an archive, and unpack it with --setup",
                spec->n_basefiles, VALIDATE_MAX_JOB_BYTES);
}
