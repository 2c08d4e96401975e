#include "client/pool/amender.h"

#include "base/console.h"
#include "base/text.h"
#include "client/pool/offer_reader.h"
#include "store/pins.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_NOTES = 20, FULL_TASKS = 1024, FULL_BYTES = 1 << 20, FULL_INPUT_BYTES = 64 << 20 };

void file_notes_add(struct file_notes *notes, char *line)
{
    const bool fresh = !words_contain(&notes->lines, line);
    if (fresh && notes->lines.count < MAX_NOTES) {
        words_adopt(&notes->lines, line);
        return;
    }
    notes->cut = notes->cut || fresh;
    free(line);
}

void file_notes_say(struct file_notes *notes)
{
    for (size_t i = 0; i < notes->lines.count; i++) {
        struct buffer line = {0};
        text_add_printable(&line, notes->lines.items[i], SIZE_MAX);
        console_say("%s", line.data);
        buffer_free(&line);
    }
    if (notes->cut)
        console_say("more files are not listed here");
    words_free(&notes->lines);
    notes->cut = false;
}

/* Both lists are usually in one order, so each search begins at *at, where the last one ended. */
static const Wire__File *find_file(Wire__File *const *files, size_t count, const char *name,
                                   size_t *at)
{
    for (size_t tries = 0; tries < count; tries++, *at = (*at + 1) % count)
        if (strcmp(files[*at]->name, name) == 0)
            return files[*at];
    return NULL;
}

static void note_files(struct file_notes *notes, Wire__File *const *old, size_t old_count,
                       Wire__File *const *files, size_t count)
{
    for (size_t i = 0, at = 0; i < count && !notes->cut; i++) {
        const Wire__File *before = find_file(old, old_count, files[i]->name, &at);
        if (!before || !proto_same(before, files[i]))
            file_notes_add(notes, alloc_format("sending %s, which %s", files[i]->name,
                                               before ? "has changed" : "is new"));
    }
    for (size_t i = 0, at = 0; i < old_count && !notes->cut; i++)
        if (!find_file(files, count, old[i]->name, &at))
            file_notes_add(notes, alloc_format("leaving out %s, which was removed", old[i]->name));
}

Wire__Offer *amender_offer(struct amender *amender)
{
    if (!amender->offer) {
        amender->offer = proto_new(&wire__offer__descriptor);
        amender->offer->job = amender->job;
        amender->offer->amendment = proto_new(&wire__amendment__descriptor);
    }
    return amender->offer;
}

bool amender_compare_spec(struct amender *amender, const Wire__Job *old, Wire__Job *spec)
{
    spec->token = old->token;
    Wire__Job comparable = *spec;
    comparable.owner = old->owner;
    comparable.confined = old->confined;
    if (!(amender->offers_all && (spec->n_basefiles || spec->n_programs)) &&
        proto_same(old, &comparable))
        return false;
    note_files(amender->notes, old->basefiles, old->n_basefiles, spec->basefiles,
               spec->n_basefiles);
    for (size_t i = 0; i < spec->n_programs && i < old->n_programs; i++)
        note_files(amender->notes, old->programs[i]->files, old->programs[i]->n_files,
                   spec->programs[i]->files, spec->programs[i]->n_files);
    amender_offer(amender)->amendment->spec = proto_copy(spec);
    amender->bytes += wire__job__get_packed_size(spec);
    return true;
}

bool amender_compare_task(struct amender *amender, const Wire__Task *old, Wire__Task *task)
{
    if (old) {
        Wire__Task comparable = *task;
        comparable.attempt = old->attempt;
        if (!(amender->offers_all && task->n_files) && proto_same(old, &comparable)) {
            pins_release_task(amender->store, task);
            proto_free(task);
            return false;
        }
        note_files(amender->notes, old->files, old->n_files, task->files, task->n_files);
    }
    Wire__Offer *offer = amender_offer(amender);
    offer->tasks = alloc_resize(offer->tasks, offer->n_tasks + 1, sizeof(Wire__Task *));
    offer->tasks[offer->n_tasks++] = task;
    amender->bytes +=
        wire__task__get_packed_size(task) +
        (task->input_blob ? task->input_blob->size : 0) / (FULL_INPUT_BYTES / FULL_BYTES);
    return true;
}

void amender_withdraw(struct amender *amender, uint64_t task)
{
    Wire__Amendment *amendment = amender_offer(amender)->amendment;
    amendment->withdrawn =
        alloc_resize(amendment->withdrawn, amendment->n_withdrawn + 1, sizeof task);
    amendment->withdrawn[amendment->n_withdrawn++] = task;
}

void amender_redo(struct amender *amender, uint64_t task)
{
    Wire__Amendment *amendment = amender_offer(amender)->amendment;
    amendment->redone = alloc_resize(amendment->redone, amendment->n_redone + 1, sizeof task);
    amendment->redone[amendment->n_redone++] = task;
}

bool amender_is_full(const struct amender *amender)
{
    const Wire__Offer *offer = amender->offer;
    return offer && (amender->bytes >= FULL_BYTES ||
                     offer->n_tasks + offer->amendment->n_withdrawn + offer->amendment->n_redone >=
                         FULL_TASKS);
}

bool amender_send(struct amender *amender, struct session *session, struct error *error)
{
    uint64_t job;
    const bool sent = !amender->offer ||
                      session_store(session, MESSAGE(OFFER, offer, amender->offer), &job, error);
    amender_free(amender);
    return sent;
}

void amender_free(struct amender *amender)
{
    offer_reader_free(amender->offer, amender->store);
    amender->offer = NULL;
    amender->bytes = 0;
}
