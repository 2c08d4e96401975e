/* Sums the CPU time and the memory that the attempts of one job or stage have used, sets them
 * against what was reserved, and works out the reservation that would have fitted. A zeroed usage
 * is empty. */
#pragma once

#include "base/buffer.h"
#include "wire/query.pb-c.h"

/* Of one resource, in cores or bytes. */
struct usage_amounts {
    double highest;
    double least_reserved, most_reserved; /* tasks may have needs of their own; 0 for none */
    uint64_t over;                        /* attempts that used more than they had reserved */
};

struct usage {
    uint64_t attempts;                   /* that were measured */
    double runtime_s, cpu_s, peak_bytes; /* sums */
    struct usage_amounts cores, memory;
};

void usage_add(struct usage *usage, const Wire__JobView *stage, const Wire__AttemptView *attempt);
/* Appends the report's section, unless nothing was measured. There is a usage for each stage. */
void usage_add_section(struct buffer *page, const Wire__JobView *job, const struct usage *usages);
