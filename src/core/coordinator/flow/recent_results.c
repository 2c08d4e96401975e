#include "core/coordinator/flow/recent_results.h"

#include "wire/flow.h"
#include "wire/proto.h"

#include <stdlib.h>

static size_t size_of(const Wire__Result *result)
{
    return sizeof *result + (result->out ? sizeof *result->out + result->out->data.len : 0) +
           result->n_files * 2 * (sizeof(Wire__File) + sizeof(Wire__Blob));
}

static int rank_of(char byte)
{
    return byte == '/' ? 1 : byte ? (unsigned char)byte + 1 : 0;
}

/* A slash comes before every other byte, so what a directory holds follows it at once. */
static int compare_names(const char *first, const char *second)
{
    for (; *first && *first == *second; first++)
        second++;
    return rank_of(*first) - rank_of(*second);
}

static int compare_files(const void *one, const void *other)
{
    return compare_names((*(Wire__File *const *)one)->name, (*(Wire__File *const *)other)->name);
}

void recent_results_add(struct recent_results *recent, uint64_t task, const Wire__Result *result)
{
    if (map_get(&recent->by_task, task))
        return;
    Wire__Result part = WIRE__RESULT__INIT;
    part.task = task;
    part.exit_code = result->exit_code;
    part.node = result->node;
    part.out = result->out;
    part.files = result->files;
    part.n_files = result->n_files;
    Wire__Result *kept = proto_copy(&part);
    if (kept->n_files)
        qsort(kept->files, kept->n_files, sizeof(Wire__File *), compare_files);
    map_put(&recent->by_task, task, kept);
    deque_push_back(&recent->by_age, kept);
    recent->bytes += size_of(kept);
}

const Wire__Result *recent_results_get(const struct recent_results *recent, uint64_t task)
{
    return map_get(&recent->by_task, task);
}

Wire__File *const *recent_results_find_files(const Wire__Result *result, const char *name,
                                             size_t *count)
{
    size_t first = 0;
    for (size_t end = result->n_files; first < end;) {
        const size_t middle = first + (end - first) / 2;
        if (compare_names(result->files[middle]->name, name) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    *count = 0;
    while (first + *count < result->n_files &&
           flow_covers(name, result->files[first + *count]->name))
        ++*count;
    return *count ? result->files + first : NULL;
}

/* The newest stays, since one large list of files may have many readers. */
void recent_results_trim(struct recent_results *recent)
{
    while (recent->bytes > RECENT_RESULTS_MAX_BYTES && recent->by_age.count > 1) {
        Wire__Result *oldest = deque_pop_front(&recent->by_age);
        map_take(&recent->by_task, oldest->task);
        recent->bytes -= size_of(oldest);
        proto_free(oldest);
    }
}

void recent_results_free(struct recent_results *recent)
{
    map_free(&recent->by_task, NULL);
    deque_free(&recent->by_age, proto_free);
}
