#include "api/search/build.h"

#include "base/text.h"
#include "client/checksum.h"
#include "host/kernel/descriptor.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

struct object {
    const char *path;
    ElfW(Addr) base;
    const ElfW(Dyn) * dynamic; /* or NULL */
    bool needed;
};

struct loaded_objects {
    const muster_search *search;
    struct deque objects; /* the program comes first */
};

static bool covers(const ElfW(Phdr) * segment, ElfW(Addr) base, uintptr_t address)
{
    return segment->p_type == PT_LOAD && address - (base + segment->p_vaddr) < segment->p_memsz;
}

static const void *at_address(uintptr_t address)
{
    return (const void *)address; /* NOLINT(performance-no-int-to-ptr): the loader gives numbers */
}

static int note_object(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct loaded_objects *loaded = context;
    const bool is_program = loaded->objects.count == 0;
    struct object *object = alloc_zeroed(1, sizeof *object);
    *object = (struct object){is_program ? OWN_PROGRAM : info->dlpi_name, info->dlpi_addr,
                              .needed = is_program};
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        if (segment->p_type == PT_DYNAMIC)
            object->dynamic = at_address(object->base + segment->p_vaddr);
        object->needed |= covers(segment, object->base, (uintptr_t)loaded->search->visit) ||
                          covers(segment, object->base, (uintptr_t)loaded->search->kind.combine);
    }
    deque_push_back(&loaded->objects, object);
    return 0;
}

static bool is_linked_with(const struct object *object, const struct object *library)
{
    uintptr_t names = 0;
    for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB)
            names = entry->d_un.d_ptr;
    if (names < object->base) /* on some machines the loader has not added it */
        names += object->base;
    for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED &&
            strcmp(basename(at_address(names + entry->d_un.d_val)), basename(library->path)) == 0)
            return true;
    return false;
}

static bool is_needed(const struct deque *objects, const struct object *library)
{
    if (text_begins(library->path, "/lib") || text_begins(library->path, "/usr/lib"))
        return false;
    for (size_t i = 0; i < objects->count; i++) {
        const struct object *object = deque_at(objects, i);
        if (object->needed && is_linked_with(object, library))
            return true;
    }
    return false;
}

bool build_digest(const muster_search *search, uint64_t *digest, struct error *error)
{
    struct loaded_objects loaded = {.search = search};
    dl_iterate_phdr(note_object, &loaded);
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < loaded.objects.count; i++) {
            struct object *library = deque_at(&loaded.objects, i);
            if (!library->needed && is_needed(&loaded.objects, library))
                grew = library->needed = true;
        }
    }
    bool read = true;
    *digest = 0;
    for (size_t i = 0; read && i < loaded.objects.count; i++) {
        const struct object *object = deque_at(&loaded.objects, i);
        uint64_t part = 0;
        read = !object->needed || checksum_file(object->path, &part) ||
               fail_errno(error, "a checkpoint needs --checkpoint-version, since %s cannot be read",
                          object->path);
        *digest += part; /* a sum, so that the order of loading does not matter */
    }
    deque_free(&loaded.objects, free);
    return read;
}
