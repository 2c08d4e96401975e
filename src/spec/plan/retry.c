#include "spec/plan/retry.h"

#include "client/input/packer.h"
#include "client/input/program.h"
#include "job/manifest.h"
#include "spec/plan/plan.h"
#include "wire/proto.h"
#include "wire/stage_id.h"

#include <stdlib.h>
#include <sys/param.h>

/* The files of one stage, on their way to the coordinator. */
struct refresh {
    struct session *session;
    struct amender amender;
    Wire__Job *spec;
    struct job_templates job_templates;
    struct packer packer;
    /* The page at hand. */
    const Wire__Response *page;
    size_t next;
    struct error *error;
    bool packed;
};

static void note_stored(const struct refresh *refresh, const char *what, const char *why)
{
    file_notes_add(refresh->amender.notes, alloc_format("using the stored %s: %s", what, why));
}

static bool lies_within(const Wire__File *file, const char *root)
{
    return (root[0] == '.' && !root[1]) || manifest_below(root, file->name);
}

static void append(Wire__Job *spec, const Wire__File *file)
{
    spec->basefiles = alloc_resize(spec->basefiles, spec->n_basefiles + 1, sizeof(Wire__File *));
    spec->basefiles[spec->n_basefiles++] = proto_copy(file);
}

/* Appends to the spec the entries of one --basefile. New ones stay pinned until the store closes.
 */
static void refresh_basefile(struct refresh *refresh, Wire__Job *spec, const char *name)
{
    const Wire__Job *old = refresh->spec;
    struct tree tree = {0};
    struct error why;
    if (tree_pack(refresh->packer.store, old->directory, name, TREE_INPUT_REFERENCE, &tree, &why)) {
        for (size_t i = 0; i < tree.count; i++)
            append(spec, tree.files[i]);
        tree_free(&tree);
        return;
    }
    note_stored(refresh, "copy", why.text);
    char *root = tree_staged_name(name);
    for (size_t i = 0; i < old->n_basefiles; i++)
        if (lies_within(old->basefiles[i], root))
            append(spec, old->basefiles[i]);
    free(root);
}

static void refresh_program(struct refresh *refresh, Wire__Program **place)
{
    Wire__Program *old = *place;
    const struct words flags = {old->flags, old->n_flags, 0};
    struct words abilities = {0};
    struct error why;
    char *path = old->typed[0] == '/' ? alloc_string(old->typed)
                                      : alloc_format("%s/%s", refresh->spec->directory, old->typed);
    Wire__Program *program = program_read(path, &flags, &abilities, &why);
    Wire__Job alone = WIRE__JOB__INIT;
    alone.programs = &program;
    alone.n_programs = 1;
    if (program && plan_programs_stage(&alone, refresh->packer.store, &why)) {
        free(program->typed);
        program->typed = alloc_string(old->typed);
        *place = program;
        proto_free(old);
    } else {
        note_stored(refresh, "program", why.text);
        proto_free(program);
    }
    words_free(&abilities);
    free(path);
}

static void refresh_spec(void *context)
{
    struct refresh *refresh = context;
    Wire__Job bare = *refresh->spec;
    if (bare.n_basefile_names)
        bare.n_basefiles = 0;
    else if (bare.n_basefiles)
        note_stored(refresh, "basefiles", "the job has no record of where they came from");
    Wire__Job *spec = proto_copy(&bare);
    for (size_t i = 0; i < spec->n_basefile_names; i++)
        refresh_basefile(refresh, spec, spec->basefile_names[i]);
    for (size_t i = 0; i < spec->n_programs; i++)
        refresh_program(refresh, &spec->programs[i]);
    amender_compare_spec(&refresh->amender, refresh->spec, spec);
    proto_free(spec);
}

/* A task that is done sends nothing, but no other may take the names that it has written. */
static bool refresh_task(struct refresh *refresh, const Wire__TaskView *view)
{
    const Wire__Task *old = view->task;
    const bool done = view->state == WIRE__TASK_VIEW__STATE__DONE;
    const bool lacks_input =
        old->trouble[0] && (refresh->spec->syntax->stream ? !old->input_blob : !old->args.len);
    if (lacks_input)
        return true;
    struct job_templates job_templates = refresh->job_templates;
    job_templates.transfers.count = done ? 0 : job_templates.transfers.count;
    refresh->packer.job_templates = &job_templates;
    Wire__Task bare = *old;
    bare.n_files = 0;
    bare.trouble = NULL;
    Wire__Task *task = proto_copy(&bare);
    const bool packed = packer_pack(&refresh->packer, task, NULL, refresh->error);
    refresh->packer.job_templates = NULL;
    const bool unreadable = task->trouble[0] && !old->trouble[0];
    if (unreadable && !done)
        note_stored(refresh, "copy", task->trouble);
    if (done || unreadable) {
        proto_free(task);
        return packed;
    }
    struct blob input;
    if (task->input_blob && blob_from_wire(&input, task->input_blob))
        store_pin(refresh->packer.store, &input);
    amender_compare_task(&refresh->amender, old, task);
    return packed;
}

static void refresh_tasks(void *context)
{
    struct refresh *refresh = context;
    while (refresh->packed && refresh->next < refresh->page->n_tasks &&
           !amender_is_full(&refresh->amender))
        refresh->packed = refresh_task(refresh, refresh->page->tasks[refresh->next++]);
}

static bool visit_page(void *context, const Wire__Response *page, struct error *error)
{
    struct refresh *refresh = context;
    refresh->page = page;
    for (refresh->next = 0; refresh->next < page->n_tasks;) {
        session_work(refresh->session, refresh_tasks, refresh);
        if (!refresh->packed || !amender_send(&refresh->amender, refresh->session, error))
            return false;
    }
    return true;
}

/* The files of a task under `each` are those that its predecessor returned. */
static bool has_transfers(const Wire__Job *spec)
{
    return spec->n_transfers && !(spec->stage && spec->stage->feed == WIRE__STAGE__FEED__EACH);
}

static bool refresh_stage(struct session *session, uint64_t job, uint32_t index,
                          struct file_notes *notes, struct error *error)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__TASKS, job);
    request.stage_index = index;
    Wire__Response *first = session_ask(session, &request, error);
    if (!first)
        return false;
    Wire__Job *spec = first->spec;
    struct refresh refresh = {
        .session = session,
        .amender = {.job = stage_id_of(job, index), .notes = notes, .offers_all = true},
        .spec = spec,
        .error = error,
        .packed = true};
    bool sent =
        !spec->live_input || fail(error, "its standard input came through a pipe from `muster "
                                         "exec`, and was not stored; run that command again");
    if (sent && (spec->n_basefiles || spec->n_programs || has_transfers(spec))) {
        sent = session->store || session_open_store(session, NULL, error);
        refresh.amender.store = refresh.packer.store = session->store;
        if (sent)
            session_work(session, refresh_spec, &refresh);
        sent = sent && amender_send(&refresh.amender, session, error);
    }
    request.cursor = first->cursor;
    if (sent && has_transfers(spec))
        sent = job_templates_compile(&refresh.job_templates, spec, error) &&
               session_browse(session, request, visit_page, &refresh, error);
    amender_free(&refresh.amender);
    packer_free(&refresh.packer);
    job_templates_free(&refresh.job_templates);
    proto_free(first);
    return sent;
}

static bool has_work_left(const Wire__JobView *view)
{
    return view->done < view->received || view->cause || !view->sealed;
}

bool retry_job(struct session *session, const Wire__JobView *job, const Wire__Steer *order,
               struct file_notes *notes, struct error *error)
{
    /* Another's job must not choose files of this machine to be sent to it. */
    const bool refreshes = job->ended && has_work_left(job) && !job->foreign;
    for (uint32_t i = 0; refreshes && i < MAX(job->n_stages, 1); i++)
        if (!refresh_stage(session, job->id, i, notes, error))
            return false;
    return session_steer(session, order, error);
}
