#include "host/slurm/element.h"

#include "base/buffer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Outside an array Grid Engine gives "undefined". */
static const char *first_number(const char *const *variables)
{
    for (; *variables; variables++) {
        const char *value = getenv(*variables);
        if (value && isdigit((unsigned char)*value))
            return value;
    }
    return NULL;
}

char *element_name(void)
{
    static const char *const indices[] = {"SLURM_ARRAY_TASK_ID", "PBS_ARRAY_INDEX", "PBS_ARRAYID",
                                          "SGE_TASK_ID", NULL};
    static const char *const ranks[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", NULL};
    const char *index = first_number(indices), *rank = first_number(ranks);
    const char *lsf_index = getenv("LSB_JOBINDEX"); /* 0 outside an array */
    if (!index && lsf_index && strcmp(lsf_index, "0") != 0)
        index = lsf_index;
    struct buffer name = {0};
    if (index)
        buffer_format(&name, "element %s", index);
    /* Rank 0 is also the run of all ranks, and a run inside a task may be on any rank. */
    if (rank && strcmp(rank, "0") != 0 && !getenv("MUSTER_SEQ"))
        buffer_format(&name, "%srank %s", index ? ", " : "", rank);
    return buffer_take(&name);
}
