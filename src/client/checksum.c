#include "client/checksum.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

enum { CHUNK_BYTES = 65536 };

bool checksum_file(const char *path, uint64_t *checksum)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    XXH3_state_t *state = alloc_check(XXH3_createState());
    XXH3_64bits_reset(state);
    char *chunk = alloc_resize(NULL, CHUNK_BYTES, 1);
    ssize_t got;
    while ((got = TEMP_FAILURE_RETRY(read(fd, chunk, CHUNK_BYTES))) > 0)
        XXH3_64bits_update(state, chunk, (size_t)got);
    *checksum = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    free(chunk);
    file_close(&fd);
    return got == 0;
}
