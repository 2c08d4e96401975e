/* subtask_loop HEIGHT [OPTION]...: a full binary tree of subtasks that do nothing but count. */
#include <muster/search.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void visit(muster_subtask *self, const void *argument)
{
    const uint64_t height = *(const uint64_t *)argument;
    muster_add(self, &(uint64_t){1});
    for (int i = 0; height > 1 && i < 2; i++)
        muster_spawn(self, &(uint64_t){height - 1});
}

int main(int argc, char **argv)
{
    muster_search *search = muster_search_open(&argc, argv, visit, sizeof(uint64_t), NULL);
    const uint64_t height = argc == 2 ? strtoull(argv[1], NULL, 10) % 64 : 1;
    uint64_t count = 0;
    if (muster_search_run(search, &height, &count) != MUSTER_SEARCH_COMPLETE)
        fprintf(stderr, "%s\n", muster_error());
    muster_search_close(search);
    printf("%" PRIu64 "\n", count);
    return count != (UINT64_C(1) << height) - 1;
}
