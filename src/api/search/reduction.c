/* Defines the reductions that muster/search.h offers ready-made. */
#include <muster/search.h>

#include <math.h>
#include <stdint.h>

static void sum_uint64(void *total, const void *part)
{
    *(uint64_t *)total += *(const uint64_t *)part;
}

static void sum_double(void *total, const void *part)
{
    *(double *)total += *(const double *)part;
}

static void min_double(void *total, const void *part)
{
    *(double *)total = fmin(*(double *)total, *(const double *)part);
}

static void max_double(void *total, const void *part)
{
    *(double *)total = fmax(*(double *)total, *(const double *)part);
}

static const double highest = INFINITY, lowest = -INFINITY;

const struct muster_reduction muster_sum_uint64 = {sizeof(uint64_t), NULL, sum_uint64};
const struct muster_reduction muster_sum_double = {sizeof(double), NULL, sum_double};
const struct muster_reduction muster_min_double = {sizeof(double), &highest, min_double};
const struct muster_reduction muster_max_double = {sizeof(double), &lowest, max_double};
