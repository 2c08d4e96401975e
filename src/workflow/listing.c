#include "workflow/listing.h"

#include "base/hash.h"
#include "wire/flow.h"

#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

struct entry {
    Wire__File file;
    Wire__Blob wire;
    struct blob blob;
    char name[];
};

Wire__File *listing_entry(struct arena *arena, const char *name, uint32_t mode,
                          const struct blob *blob)
{
    struct entry *entry = arena_allocate(arena, sizeof *entry + strlen(name) + 1);
    entry->file = (Wire__File)WIRE__FILE__INIT;
    entry->file.kind = blob ? WIRE__FILE__KIND__REGULAR : WIRE__FILE__KIND__DIRECTORY;
    entry->file.name = memcpy(entry->name, name, strlen(name) + 1);
    entry->file.mode = mode & 0777;
    if (blob) {
        entry->blob = *blob;
        entry->wire = blob_to_wire(&entry->blob);
        entry->file.blob = &entry->wire;
    }
    return &entry->file;
}

/* With the slash first, all that lies below a directory directly follows it. */
static int compare_names(const char *one, const char *other)
{
    for (; *one && *one == *other; one++)
        other++;
    const int first = *one == '/' ? 1 : (unsigned char)*one * 2;
    const int second = *other == '/' ? 1 : (unsigned char)*other * 2;
    return first - second;
}

static int compare_entries(const void *one, const void *other)
{
    return compare_names((*(Wire__File *const *)one)->name, (*(Wire__File *const *)other)->name);
}

struct listing listing_make(struct arena *arena, struct deque *entries)
{
    if (entries->count > 1)
        deque_sort(entries, compare_entries);
    struct listing listing = {arena_allocate(arena, entries->count * sizeof(Wire__File *)), 0};
    while (entries->count)
        listing.files[listing.count++] = deque_pop_front(entries);
    return listing;
}

struct listing listing_part(struct listing whole, const char *name)
{
    size_t low = 0;
    for (size_t high = whole.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_names(whole.files[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    size_t end = low;
    while (end < whole.count && flow_covers(name, whole.files[end]->name))
        end++;
    return (struct listing){end > low ? whole.files + low : NULL, end - low};
}

static XXH128_hash_t mark_of(const Wire__File *file)
{
    const uint64_t seed = XXH3_64bits(file->name, strlen(file->name));
    return file->blob ? XXH3_128bits_withSeed(file->blob->hash.data, file->blob->hash.len, seed)
                      : XXH3_128bits_withSeed("", 0, seed);
}

static uint32_t execute_bit(const Wire__File *file)
{
    return file->blob ? file->mode & S_IXUSR : 0;
}

uint64_t listing_hash(struct listing listing)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < listing.count; i++)
        hash = hash_mix(hash + mark_of(listing.files[i]).low64 + execute_bit(listing.files[i]));
    return hash;
}

bool listing_equal(struct listing one, struct listing other)
{
    bool equal = one.count == other.count;
    for (size_t i = 0; equal && i < one.count; i++)
        equal = XXH128_isEqual(mark_of(one.files[i]), mark_of(other.files[i])) &&
                execute_bit(one.files[i]) == execute_bit(other.files[i]);
    return equal;
}

void listing_add_marks(struct listing listing, struct buffer *marks)
{
    for (size_t i = 0; i < listing.count; i++) {
        XXH128_canonical_t mark;
        XXH128_canonicalFromHash(&mark, mark_of(listing.files[i]));
        buffer_add(marks, &mark, sizeof mark);
    }
}

enum listing_match listing_match(struct listing listing, const char *marks, size_t marks_size)
{
    XXH128_canonical_t mark;
    const size_t count = marks_size / sizeof mark;
    for (size_t i = 0, at = 0; i < listing.count; i++, at++) {
        XXH128_canonicalFromHash(&mark, mark_of(listing.files[i]));
        while (at < count && memcmp(marks + at * sizeof mark, &mark, sizeof mark) != 0)
            at++;
        if (at == count)
            return LISTING_OTHER;
    }
    return listing.count == count ? LISTING_WHOLE : LISTING_PART;
}
