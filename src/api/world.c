#include "api/world.h"

#include <dlfcn.h>

bool world_join(struct world *world, const void *communicator, uint32_t size, struct error *error)
{
    void *module = dlopen(TRANSPORT_FILE, RTLD_NOW | RTLD_GLOBAL);
    world->calls = module ? dlsym(module, TRANSPORT_SYMBOL) : NULL;
    if (!world->calls)
        return fail(error, "cannot load Muster's MPI module, which is built if mpicc is found: %s",
                    dlerror());
    if (world->calls->version != TRANSPORT_VERSION)
        return fail(error, TRANSPORT_FILE " belongs to another version of Muster");
    world->transport = world->calls->open(communicator, &world->rank, &world->size);
    if (!world->transport)
        return fail(error, "MPI has been finalized");
    if (communicator || world->size == size)
        return true;
    world->calls->close(world->transport);
    return fail(error,
                "the launcher started %u ranks, but MPI sees %u; build Muster with the mpicc that "
                "belongs to the launcher",
                size, world->size);
}
