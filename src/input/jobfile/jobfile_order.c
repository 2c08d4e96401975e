/* Builds the graph of a job file's stages from their name, after and each keys, and refuses a
 * cycle. */
#include "input/jobfile/jobfile.h"

#include "wire/proto.h"
#include "wire/validate.h"

#include <string.h>
#include <sys/param.h>

static size_t find_stage(const struct jobfile *file, size_t count, const char *name)
{
    size_t index = 0;
    while (index < count && strcmp(file->stages[index].place->name, name) != 0)
        index++;
    return index;
}

static bool name_stage(struct jobfile *file, size_t index, struct error *error)
{
    struct jobfile_stage *stage = &file->stages[index];
    const struct jobfile_key *key = jobfile_key(stage, "name");
    if (!key)
        return fail_at(error, file->path, stage->line, "the stage has no name");
    if (key->is_list || !key->values.items[0][0] ||
        strlen(key->values.items[0]) > VALIDATE_MAX_NAME_BYTES)
        return fail_at(error, file->path, key->line, "a name is one text of 1 to %d bytes",
                       VALIDATE_MAX_NAME_BYTES);
    const size_t duplicate = find_stage(file, index, key->values.items[0]);
    if (duplicate < index)
        return fail_at(error, file->path, key->line, "the stage on line %zu is named '%s' too",
                       file->stages[duplicate].line, key->values.items[0]);
    Wire__Stage *place = stage->place = proto_new(&wire__stage__descriptor);
    place->name = alloc_string(key->values.items[0]);
    place->file = alloc_string(file->path);
    place->index = (uint32_t)index;
    place->count = (uint32_t)file->count;
    place->after = alloc_zeroed(file->count, sizeof *place->after);
    place->child_stages = alloc_zeroed(file->count, sizeof *place->child_stages);
    return true;
}

static bool resolve(const struct jobfile *file, const struct jobfile_key *key, size_t value,
                    uint32_t *index, struct error *error)
{
    *index = (uint32_t)find_stage(file, file->count, key->values.items[value]);
    return *index < file->count ||
           fail_at(error, file->path, key->line, "%s: there is no stage named '%s'", key->name,
                   key->values.items[value]);
}

static bool comes_after(const Wire__Stage *place, uint32_t index)
{
    for (size_t i = 0; i < place->n_after; i++)
        if (place->after[i] == index)
            return true;
    return false;
}

static bool link_barrier(const struct jobfile *file, const struct jobfile_key *after,
                         Wire__Stage *place, struct error *error)
{
    if (after->values.count == 0)
        return fail_at(error, file->path, after->line, "after names no stage");
    for (size_t i = 0; i < after->values.count; i++) {
        uint32_t index;
        if (!resolve(file, after, i, &index, error))
            return false;
        if (comes_after(place, index))
            return fail_at(error, file->path, after->line, "after names '%s' twice",
                           after->values.items[i]);
        place->after[place->n_after++] = index;
    }
    return true;
}

static bool link_stage(struct jobfile *file, struct jobfile_stage *stage, struct error *error)
{
    static const char *const feeds[] = {"items", "items-from", "each"};
    Wire__Stage *place = stage->place;
    const struct jobfile_key *after = jobfile_key(stage, "after"), *feed = NULL;
    for (size_t i = 0; i < COUNT_OF(feeds); i++) {
        const struct jobfile_key *key = jobfile_key(stage, feeds[i]);
        if (key && feed)
            return fail_at(error, file->path, MAX(key->line, feed->line),
                           "a stage cannot have both %s and %s", feed->name, key->name);
        feed = key ? key : feed;
    }
    if (after && !link_barrier(file, after, place, error))
        return false;
    if (!feed) {
        place->feed = WIRE__STAGE__FEED__LINES;
        /* The keys are checked before this is held against it, since one may be misspelt. */
        return true;
    }
    if (strcmp(feed->name, "each") != 0)
        return true;
    if (feed->values.count != 1)
        return fail_at(error, file->path, feed->line, "each takes one stage; after takes several");
    if (!resolve(file, feed, 0, &place->parent, error))
        return false;
    place->feed = WIRE__STAGE__FEED__EACH;
    Wire__Stage *parent = file->stages[place->parent].place;
    parent->child_stages[parent->n_child_stages++] = place->index;
    return true;
}

static bool follows(const Wire__Stage *next, const Wire__Stage *place)
{
    return comes_after(next, place->index) ||
           (next->feed == WIRE__STAGE__FEED__EACH && next->parent == place->index);
}

/* Gives the stage its path, unless one that follows it has none yet: then it returns that one. */
static Wire__Stage *measure(const struct jobfile *file, Wire__Stage *place)
{
    uint32_t longest = 0;
    place->transient = place->n_child_stages && place->index + 1 < file->count;
    for (size_t i = 0; i < file->count; i++) {
        Wire__Stage *next = file->stages[i].place;
        if (!follows(next, place))
            continue;
        if (!next->path)
            return next;
        longest = MAX(longest, next->path);
        place->transient = place->transient && next->feed != WIRE__STAGE__FEED__LINES;
    }
    place->path = longest + 1;
    return NULL;
}

/* A walk along the stages that is longer than their number has gone round. */
static bool measure_from(const struct jobfile *file, Wire__Stage *start, struct error *error)
{
    while (!start->path) {
        Wire__Stage *place = start;
        size_t steps = 0;
        for (Wire__Stage *next; (next = measure(file, place)); place = next) {
            if (++steps <= file->count)
                continue;
            const char *key = comes_after(next, place->index) ? "after" : "each";
            return fail_at(error, file->path, jobfile_key(&file->stages[next->index], key)->line,
                           "the stages form a cycle, so '%s' would wait for itself", next->name);
        }
    }
    return true;
}

bool jobfile_order(struct jobfile *file, struct error *error)
{
    for (size_t i = 0; i < file->count; i++)
        if (!name_stage(file, i, error))
            return false;
    for (size_t i = 0; i < file->count; i++)
        if (!link_stage(file, &file->stages[i], error))
            return false;
    for (size_t i = 0; i < file->count; i++)
        if (!measure_from(file, file->stages[i].place, error))
            return false;
    return true;
}
